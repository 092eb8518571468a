"""Decides who may talk to the server. Plain ASGI, so that it covers the WebSocket too."""

import os
import secrets
import socket
from functools import cache
from hashlib import sha256
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = [
    # Recorded text cannot make the browser fetch anything, even if it gets into Markdown.
    (
        b"content-security-policy",
        b"default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
        b"style-src 'self' 'unsafe-inline'; frame-ancestors 'none'; form-action 'self'",
    ),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


@cache
def _generated_token() -> str:
    return secrets.token_urlsafe(24)


def token() -> str:
    return os.environ.get("STEPLENS_TOKEN") or _generated_token()


def own_host_names() -> set[str]:
    return {_host_name(name.strip()) for name in os.environ.get("STEPLENS_HOSTS", "").split(",") if name.strip()}


def is_shared() -> bool:
    """If so, every client needs the token, because a proxy connects from loopback too."""
    return bool(os.environ.get("STEPLENS_TOKEN") or own_host_names())


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _host_name(authority: str) -> str:
    try:
        return urlsplit(authority if "//" in authority else f"//{authority}").hostname or ""
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    try:
        return bool(ip_address(host))
    except ValueError:
        return False


def _matches(given: str | None, expected: str) -> bool:
    return given is not None and secrets.compare_digest(given.encode(errors="replace"), expected.encode())


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        reply = None if scope["type"] == "lifespan" else _reply_instead(HTTPConnection(scope))
        if reply is None:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await reply(scope, receive, send_with_headers)


def _reply_instead(request: HTTPConnection) -> Response | None:
    authority, origin = request.headers.get("host", ""), request.headers.get("origin")
    host = _host_name(authority)
    is_local = bool(request.client and is_loopback(request.client.host)) and not any(
        name in request.headers for name in _PROXY_HEADERS
    )
    needs_token = is_shared() or not is_local
    # Another site's name could have been pointed at this machine. An address, or the machine's own name, could not.
    is_ours = (
        is_loopback(host)
        or host in own_host_names()
        or (needs_token and (_is_address(host) or host == socket.gethostname().lower()))
    )
    if not is_ours:
        return PlainTextResponse(
            "Steplens does not answer to this host name. To allow it, add it to STEPLENS_HOSTS.", 403
        )
    if origin is not None and origin.partition("://")[2] != authority and not _is_proxys_origin(origin, host):
        return PlainTextResponse("Steplens does not take requests from other sites.", 403)
    return _ask_for_token(request) if needs_token else None


def _is_proxys_origin(origin: str, host: str) -> bool:
    """A proxy may replace the Host header, or drop its port."""
    return _host_name(origin) in own_host_names() and (
        is_loopback(host) or _is_address(host) or host == _host_name(origin)
    )


def _ask_for_token(request: HTTPConnection) -> Response | None:
    proof = sha256(f"cookie {token()}".encode()).hexdigest()
    cookie = f"steplens_{sha256(proof.encode()).hexdigest()[:8]}"  # Cookies ignore ports, and servers may be several.
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and _matches(bearer, token()):
        return None
    if request.scope.get("method") == "GET" and _matches(request.query_params.get("token"), token()):
        url = request.url.remove_query_params("token")
        reply = RedirectResponse("/" + url.path.lstrip("/\\") + (f"?{url.query}" if url.query else ""), 303)
        reply.set_cookie(cookie, proof, max_age=30 * 86_400, httponly=True, secure=url.scheme == "https")
        return reply
    if _matches(request.cookies.get(cookie), proof):
        return None
    return PlainTextResponse(
        "Steplens needs its token: add ?token=… to the address, as the server printed it.",
        401,
        {"www-authenticate": "Bearer"},
    )
