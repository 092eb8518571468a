"""What the server was started with. Paths of code and names of key variables reach pages only from here."""

from ...agent_core.setup import Setup

setup = Setup()
opens_browser = False
