"""The routes that are served beside the pages, behind the same guard."""

from starlette.routing import BaseRoute

ROUTES: list[BaseRoute] = []
