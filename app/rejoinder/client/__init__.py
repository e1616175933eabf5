"""Publishes events to a running application, and reads its responses. `docs/client.md` is the manual."""

from rejoinder.client.actuator import Actuator, Request
from rejoinder.client.connection import Client
from rejoinder.client.errors import ClientError, InvalidEvent
from rejoinder.client.responses import Response

__all__ = ["Actuator", "Client", "ClientError", "InvalidEvent", "Request", "Response"]
