"""Email: to the local outbox or, with SMTP configured and the user's approval, to its recipient."""

import os
import re
import smtplib
import ssl
from contextlib import closing, suppress
from dataclasses import dataclass
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from typing import Annotated

from langchain_core.tools import ToolException, tool

from ...tracing.redaction import storable
from ..current import is_offline
from .effects import is_dry_run, keep, refusal_of

TIMEOUT_SECONDS = 20.0
_PORTS = {"ssl": 465, "starttls": 587, "none": 25}
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_ADDRESS = re.compile(r"[\w.+'-]{1,64}@[A-Za-z0-9-]{1,63}(?:\.[A-Za-z0-9-]{1,63})*", re.ASCII)
_THE_USER = ("", "me", "myself", "user", "我")


@dataclass
class _Server:
    host: str
    port: int
    security: str
    sender: str


@tool
def send_email(
    subject: Annotated[str, "One line"],
    body: Annotated[str, "The text"],
    to: Annotated[str, "An address, or me"] = "me",
) -> str:
    """Send an email, only when asked to."""
    # A header is one line. Mail programs would also decode =?...?= into other text than the user approved.
    subject, body = " ".join(storable(subject).split()).replace("=?", "= ?"), storable(body)
    to = _recipient(to)
    if is_dry_run():
        return f"Dry run: the email to {to} was not sent."
    server, title = _configured_server(), f"To {to}: {subject}"
    if server is None or (is_offline() and server.host not in _THIS_MACHINE):
        keep("email", title, body, "not sent")
        why = "no SMTP server is configured" if server is None else "this run uses no network"
        return f"The email to {to} is in the local outbox. It was not sent, because {why}."
    if to == "me":
        raise ToolException("the user's address is not known. Ask for it, or set STEPLENS_EMAIL_TO.")
    if refusal := refusal_of(f"Send this email?\nTo: {to}\nSubject: {subject}\n\n{body}"):
        keep("email", title, body, "not approved")
        return f"The email was not sent: {refusal}. Do not try again."
    try:
        _send(server, _message(server.sender, to, subject, body))
    except (OSError, UnicodeError) as error:  # Every SMTP and SSL error is an OSError.
        keep("email", title, body, "failed")
        raise ToolException(f"the mail server did not confirm the email ({type(error).__name__}: {error}).") from None
    keep("email", title, body, "sent")
    return f"The email was sent to {to}."


def _setting(name: str) -> str:
    return os.environ.get(f"STEPLENS_{name}", "").strip()


def _recipient(given: str) -> str:
    address = given.strip()
    if address.lower() in _THE_USER:
        address = _setting("EMAIL_TO") or "me"
    if address != "me" and not _ADDRESS.fullmatch(address):
        raise ToolException(f"{address[:100]!r} is not one email address. Write it like name@example.com.")
    return address


def _configured_server() -> _Server | None:
    if not (host := _setting("SMTP_HOST")):
        return None
    port, sender = _setting("SMTP_PORT"), _setting("SMTP_FROM") or _setting("SMTP_USER")
    security = _setting("SMTP_SECURITY").lower() or ("ssl" if port == "465" else "starttls")
    if security not in _PORTS or (security == "none" and host not in _THIS_MACHINE):
        raise ToolException(
            "STEPLENS_SMTP_SECURITY must be ssl or starttls. none is only for a server on this machine."
        )
    if port and not (port.isdecimal() and 0 < int(port) < 65536):
        raise ToolException("STEPLENS_SMTP_PORT must be a port number, such as 465 or 587.")
    if not _ADDRESS.fullmatch(sender):
        raise ToolException("STEPLENS_SMTP_FROM must be the sender's address.")
    return _Server(host, int(port or _PORTS[security]), security, sender)


def _message(sender: str, to: str, subject: str, body: str) -> EmailMessage:
    message = EmailMessage(SMTP.clone(cte_type="7bit"))  # Not every server takes 8-bit text.
    message["From"], message["To"], message["Subject"] = sender, to, subject
    message["Date"], message["Message-ID"] = formatdate(localtime=True), make_msgid(domain=sender.partition("@")[2])
    message.set_content(body)
    return message


def _send(server: _Server, message: EmailMessage) -> None:
    address, context = (server.host, server.port, "localhost"), ssl.create_default_context()
    if server.security == "ssl":
        client: smtplib.SMTP = smtplib.SMTP_SSL(*address, timeout=TIMEOUT_SECONDS, context=context)
    else:
        client = smtplib.SMTP(*address, timeout=TIMEOUT_SECONDS)
    with closing(client):
        if server.security == "starttls":
            client.starttls(context=context)
        if _setting("SMTP_USER"):
            client.login(_setting("SMTP_USER"), os.environ.get("STEPLENS_SMTP_PASSWORD", ""))
        client.send_message(message)
        with suppress(OSError):  # The server has taken the email, however it says goodbye.
            client.quit()
