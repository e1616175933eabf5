"""The console's HTTP application, and running it."""

import asyncio
import logging
import socket
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version
from pathlib import Path

import uvicorn
from confluent_kafka import KafkaException
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rejoinder.cluster.errors import CannotRun
from rejoinder.console import file_routes, service_routes, version_routes
from rejoinder.console.access import AccessSettings, check_origin, identify
from rejoinder.console.errors import CannotMeet
from rejoinder.console.folder import Folder
from rejoinder.console.kafka_words import in_words
from rejoinder.console.service import Service
from rejoinder.console.watch import Watch
from rejoinder.formats.messages import Unavailable
from rejoinder.model.problems import InvalidApplication, Mistake

log = logging.getLogger(__name__)
PAGE = Path(__file__).with_name("page")
NO_PAGE = (
    "Rejoinder was installed without the console's page, which takes Node.js 20.19 or later to build.\n"
    "Install Node.js, then install Rejoinder again: add `--force-reinstall --no-cache-dir` to the same pip command, "
    "and set REJOINDER_PAGE=require to see why a build fails.\n"
    "In a clone, `npm --prefix app/web ci && npm --prefix app/web run build` is enough."
)
MOST_BYTES = 8 * 2**20
_HEADERS = {
    # CodeMirror writes its styles into the page.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def build_app(folder: Folder, access: AccessSettings, service: Service | None = None, page: Path = PAGE) -> FastAPI:
    @asynccontextmanager
    async def watching(app: FastAPI) -> AsyncIterator[None]:
        app.state.watch = Watch(app.state.service) if app.state.service else None
        yield
        if app.state.watch:
            app.state.watch.stop()

    app = FastAPI(
        title="Rejoinder console",
        version=version("rejoinder"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # FastAPI's own pages load from a CDN
        redoc_url=None,
        lifespan=watching,
        generate_unique_id_function=lambda route: route.name,
    )
    # A source can read any topic that the workers may, so only the folder's own user gets to write one.
    folder.opens_sources = folder.saves and not access.authenticates
    app.state.folder, app.state.service = folder, service
    app.state.watch = None
    for routes in (file_routes, service_routes, version_routes):
        app.include_router(routes.router, prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])
    for kind in _EXPECTED:
        app.add_exception_handler(kind, lambda _, error: _refusal(error))

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            _admit(request, access)
            response = await answer(request)
        except CannotMeet as refused:
            response = _refusal(refused)
        is_named_by_content = request.scope["path"].startswith("/assets/") and response.status_code == 200
        caching = "max-age=31536000, immutable" if is_named_by_content else "no-store"
        response.headers.update(_HEADERS | {"Cache-Control": caching})
        return response

    app.add_middleware(GZipMiddleware, compresslevel=3)
    app.add_api_route("/livez", lambda: PlainTextResponse("ok\n"), include_in_schema=False)
    if (page / "index.html").is_file():
        app.mount("/", StaticFiles(directory=page, html=True))
    else:
        app.add_api_route("/", lambda: PlainTextResponse(NO_PAGE + "\n", 503), include_in_schema=False)
    return app


def _admit(request: Request, access: AccessSettings) -> None:
    """The page itself holds nothing of the application, and must load to ask for a token."""
    headers, peer = request.headers, request.client.host if request.client else ""
    check_origin(access, headers, peer)
    if request.scope["path"].startswith("/api/"):
        request.state.user = identify(access, headers, peer)
    if request.method == "POST":
        if not headers.get("content-type", "").startswith("application/json"):  # which no other site's form can send
            raise CannotMeet("Send JSON, with the Content-Type application/json", 415)
        if not (length := headers.get("content-length", "")).isdecimal() or int(length) > MOST_BYTES:
            raise CannotMeet(f"A request needs a Content-Length of at most {MOST_BYTES:,}", 413)


_EXPECTED = (CannotMeet, CannotRun, Unavailable, Mistake, InvalidApplication, KafkaException, RequestValidationError)


def _refusal(error: Exception) -> JSONResponse:
    message, status = str(error), 409
    if isinstance(error, CannotMeet):
        status = error.status
    elif isinstance(error, Mistake):
        message, status = "; ".join(filter(None, (error.problem.message, error.problem.hint))), 422
    elif isinstance(error, InvalidApplication):  # its own text quotes lines of the files
        message = "That version does not pass `rejoinder check` here"
    elif isinstance(error, KafkaException):
        message, status = in_words(error), 503
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        message, status = f"{'.'.join(map(str, first['loc']))}: {first['msg']}", 422
    return JSONResponse({"detail": message.encode(errors="replace").decode()}, status)


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CannotRun(f"cannot listen on {host}:{port}: {error.strerror}") from None


def _refusing_at_the_end(app: ASGIApp) -> ASGIApp:
    """Uvicorn cancels the requests that outlast its shutdown, and would log each as a crash."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        answering = False

        async def send_on(message: Message) -> None:
            nonlocal answering
            answering = True
            await send(message)

        try:
            await app(scope, receive, send_on)
        except asyncio.CancelledError:
            if not answering:
                await _refusal(CannotMeet("The console is stopping", 503))(scope, receive, send)

    return serve


@contextmanager
def serving(app: FastAPI, listener: socket.socket) -> Iterator[str]:
    """Serves from a thread, so that the caller keeps the signals. Gives the console's URL."""
    # The peer's own address decides whether it is the trusted proxy, so no header may rewrite that.
    config = uvicorn.Config(
        _refusing_at_the_end(app),
        log_config=None,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=1,
    )
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="console", daemon=True)
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "localhost", "::": "localhost"}.get(host, f"[{host}]" if ":" in host else host)
    thread.start()
    try:
        yield f"http://{host}:{port}/"
    finally:
        server.should_exit = True
        thread.join(5)
