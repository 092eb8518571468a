"""What the server was started with. Paths of code and names of key variables reach pages only from here."""

from ...agent_core.setup import TRUSTED_KEYS, Setup
from ...tracing.endpoints import without_credentials
from ...tracing.records import Json

setup = Setup()
opens_browser = False


def with_page_changes(changes: Json) -> Setup:
    """The page shows every other key, so its word on those is whole. It never sees a password in the address."""
    kept = {key: getattr(setup, key) for key in (*TRUSTED_KEYS, "model", "base_url", "preset", "fixed")}
    if setup.base_url and changes.get("base_url") == without_credentials(setup.base_url):
        changes = changes | {"base_url": setup.base_url}
    return Setup(**kept).changed(changes)
