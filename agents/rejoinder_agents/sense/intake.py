"""Takes the POSTs of `http` sources, and answers each once Kafka has its records."""

import asyncio
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from threading import Thread

from aiohttp import web
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from rejoinder.adapters.network import is_loopback
from rejoinder.adapters.posts import MOST_BODY, TOKEN, Posts
from rejoinder.cluster.checkpoint import BY_KEY, Outbound
from rejoinder.cluster.dead_letters import size_of
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.probe import describe
from rejoinder.cluster.topics import USUAL_LIMIT
from rejoinder.compiler.build import Compiled
from rejoinder.formats.messages import Unavailable
from rejoinder.formats.publishing import Outgoing
from rejoinder.model.values import BadValue
from rejoinder_agents import metrics
from rejoinder_agents.runtime.deployment import Deployment

READING, WRITING = 30, 10  # seconds for a body to arrive, and for Kafka to take it
MOST_REQUESTS = 128  # under way at once; with MOST_BODY it bounds the memory


class _Declined(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class PostIntake:
    """`post` runs on the server's loop. It declines until `open` has been called."""

    def __init__(self, compiled: Compiled) -> None:
        sources = [source for source in compiled.program.sources.values() if source.http]
        self.endpoints = {posts.path: posts for posts in (Posts(source, compiled.application) for source in sources)}
        if len(self.endpoints) < len(sources):
            raise CannotRun("two sources take POSTs at the same path")
        self._open: tuple[Deployment, Producer, dict[str, int]] | None = None
        self._under_way = 0
        self.broken: list[str] = []  # why only a restart will let it take POSTs again

    def check_exposure(self, host: str) -> None:
        for posts in self.endpoints.values():
            if not posts.has_token and not is_loopback(host):
                raise CannotRun(
                    f"the source `{posts.source.name}` would take POSTs from anyone who can reach {host or 'this host'}"
                    f"; set {TOKEN}, or give it a `token`"
                )

    def open(self, deployment: Deployment) -> None:
        """Blocks, and raises KafkaException."""
        if self._open:  # after a rescale
            self._open = deployment, *self._open[1:]
        if self._open or not self.endpoints:
            return
        topics = [deployment.topics.sources[posts.source.name] for posts in self.endpoints.values()]
        present = [topic for topic, facts in deployment.watch.look(topics).items() if facts.partitions]
        limits = dict.fromkeys(topics, USUAL_LIMIT) | deployment.administrator.size_limits(present)
        options = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "compression.type": "lz4",
            "linger.ms": 1,
            "batch.size": min(limits.values()) // 2,
            "message.max.bytes": 10**9,
            "message.timeout.ms": WRITING * 1000,
        }
        producer = Producer(deployment.settings.for_librdkafka() | options)
        for topic in topics:
            producer.list_topics(topic, WRITING)
        Thread(target=self._report_deliveries, args=(producer,), name="intake", daemon=True).start()
        self._open = deployment, producer, limits

    def _report_deliveries(self, producer: Producer) -> None:
        while True:
            try:
                producer.poll(1)
            except KafkaException as error:  # raised only for a fatal one
                self.broken = [f"POSTs cannot be written: {describe(error)}"]

    def check_by(self, version: Compiled) -> None:
        """Takes the event types and fields of a deployed version. Paths and tokens stay those of the own files."""
        for path, posts in self.endpoints.items():
            if source := version.program.sources.get(posts.source.name):
                own = replace(source, http=posts.source.http, topic=posts.source.topic)
                self.endpoints[path] = Posts(own, version.application)

    def routes(self) -> list[web.RouteDef]:
        return [web.post(path, partial(self._answer, path)) for path in self.endpoints]

    async def _answer(self, path: str, request: web.Request) -> web.Response:
        posts = self.endpoints[path]
        self._under_way += 1
        try:
            response = web.json_response({"accepted": await self._take(posts, request)}, status=HTTPStatus.ACCEPTED)
        except _Declined as declined:
            response = web.json_response({"error": str(declined)}, status=declined.status)
            if declined.status == HTTPStatus.SERVICE_UNAVAILABLE:
                response.headers["Retry-After"] = "5"
            elif declined.status == HTTPStatus.UNAUTHORIZED:
                response.headers["WWW-Authenticate"] = "Bearer"
        finally:
            self._under_way -= 1
        metrics.POSTS.labels(posts.source.name, int(response.status)).inc()
        return response

    async def _take(self, posts: Posts, request: web.Request) -> int:
        if not posts.admits(request.headers):
            needed = "`Authorization: Bearer` and its token" if posts.has_token else "a token for POSTs from web pages"
            raise _Declined(HTTPStatus.UNAUTHORIZED, f"this source needs {needed}")
        if not self._open or self._open[0].outage.trouble:
            raise _Declined(HTTPStatus.SERVICE_UNAVAILABLE, "the worker has no connection to Kafka; nothing was taken")
        if self._under_way > MOST_REQUESTS:
            raise _Declined(HTTPStatus.SERVICE_UNAVAILABLE, "too many POSTs at once; nothing was taken")
        try:
            records = await asyncio.to_thread(posts.records, request.headers, await _body(request))
        except BadValue as error:
            raise _Declined(HTTPStatus.BAD_REQUEST, f"{error}; nothing was taken") from None
        except Unavailable:
            raise _Declined(HTTPStatus.SERVICE_UNAVAILABLE, "the Schema Registry does not answer") from None
        await self._write(posts.source.name, records)
        return len(records)

    async def _write(self, source: str, outgoing: list[Outgoing]) -> None:
        assert self._open
        deployment, producer, limits = self._open
        topic, loop = deployment.topics.sources[source], asyncio.get_running_loop()
        # Those without a key share a partition, so that they are handled in the order in which they were answered.
        records = [
            Outbound(topic, 0 if key is None else BY_KEY, key, value, [*headers]) for key, value, headers in outgoing
        ]
        if (size := max(map(size_of, records), default=0)) > limits[topic]:
            reason = f"a record has {size} bytes, and the topic takes {limits[topic]}; nothing was taken"
            raise _Declined(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)
        reports: list[KafkaError | None] = []
        all_reported = asyncio.Event()

        def report(error: KafkaError | None, _: Message) -> None:
            reports.append(error)
            if len(reports) == len(records):
                loop.call_soon_threadsafe(all_reported.set)

        try:
            for _, partition, key, value, headers in records:
                producer.produce(topic, value, key, partition, on_delivery=report, headers=headers)
            if records:
                await all_reported.wait()
            if failure := next(filter(None, reports), None):
                raise KafkaException(failure)
        except (KafkaException, BufferError) as error:
            cause = describe(error) if isinstance(error, KafkaException) else "too much is waiting"
            raise _Declined(HTTPStatus.SERVICE_UNAVAILABLE, f"Kafka may not have all the records: {cause}") from None


async def _body(request: web.Request) -> bytes:
    """The limit holds for what a compressed body unpacks to."""
    body = bytearray()
    try:
        async with asyncio.timeout(READING):
            while (request.content_length or 0) <= MOST_BODY >= len(body):
                if not (more := await request.content.read(2**16)):
                    return bytes(body)
                body += more
    except TimeoutError:
        raise _Declined(HTTPStatus.REQUEST_TIMEOUT, f"the body did not arrive within {READING} s") from None
    except (web.RequestPayloadError, ConnectionError):
        raise _Declined(HTTPStatus.BAD_REQUEST, "the body breaks off, or is not in its `Content-Encoding`") from None
    raise _Declined(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the body is larger than {MOST_BODY:,} bytes")
