"""The worker's HTTP server. It has a thread of its own, so that it answers while the rules keep the event loop busy."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from functools import partial
from threading import Thread

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

Check = Callable[[], list[str]]  # gives what is wrong


def serve(
    host: str, port: int, live: Check, ready: Check, metrics: CollectorRegistry, others: Sequence[web.RouteDef] = ()
) -> int:
    """Returns the port, which matters if 0 was asked for. Raises OSError if it cannot listen."""
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    application = web.Application()
    checks = [web.get("/livez", partial(_check, live)), web.get("/readyz", _Readiness(ready).answer)]
    application.add_routes([*checks, web.get("/metrics", partial(_metrics, metrics)), *others])
    Thread(target=asyncio.run, args=(_run(application, listener),), name="http", daemon=True).start()
    return int(listener.getsockname()[1])


async def _run(application: web.Application, listener: socket.socket) -> None:
    runner = web.AppRunner(application, access_log=None, keepalive_timeout=75)  # probes would drown the log
    await runner.setup()
    await web.SockSite(runner, listener).start()
    await asyncio.Event().wait()


async def _check(check: Check, _: web.Request) -> web.Response:
    wrong = check()
    return web.Response(status=503 if wrong else 200, text="".join(f"{line}\n" for line in wrong or ["ok"]))


class _Readiness:
    """With `?once` it stays ready after the first time, so that an outage or a later restore trips no probe."""

    def __init__(self, check: Check) -> None:
        self._check, self._was_ready = check, False

    async def answer(self, request: web.Request) -> web.Response:
        self._was_ready = self._was_ready or not self._check()
        return await _check(list if self._was_ready and "once" in request.query else self._check, request)


async def _metrics(metrics: CollectorRegistry, _: web.Request) -> web.Response:
    return web.Response(body=generate_latest(metrics), headers={"Content-Type": CONTENT_TYPE_LATEST})
