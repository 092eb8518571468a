import socket
from importlib import import_module
from typing import Annotated

import typer

from ..agent_core.setup import Setup
from ..tracing.errors import SteplensError
from .options import takes_setup


@takes_setup
def command(
    setup: Setup,
    host: Annotated[str, typer.Option(help="The address to bind. Other machines need the token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8501,
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
) -> None:
    """Serve the dashboard. Setup flags are the Playground's starting point."""
    from ..tracing.store.database import open_database

    open_database().prepare()
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        if "in use" in str(error) or getattr(error, "winerror", None) == 10048:
            raise SteplensError(
                f"Port {port} is in use: stop what is using it, or choose another with --port."
            ) from None
        raise SteplensError(f"Cannot listen on {host}, port {port}: choose another --host or --port.") from None
    import_module("steplens.dashboard").serve(setup, host, port, browser)
