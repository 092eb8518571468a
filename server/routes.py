"""The routes that are served beside the pages, behind the same guard."""

from starlette.routing import BaseRoute, Route

from .otlp import Receiver

RECEIVER = Receiver()
ROUTES: list[BaseRoute] = [Route("/v1/traces", RECEIVER.receive, methods=["POST"])]
