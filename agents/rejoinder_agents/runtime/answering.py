"""Answers what commands ask about one key, from the state of one service's tasks that run in this worker."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from threading import Event
from typing import Any

from confluent_kafka import OFFSET_END, Consumer, KafkaException, Message, TopicPartition

from rejoinder.cluster.lookups import ANSWER, PATIENCE, QUESTION, Answer, Found, Question, new_producer, question_in
from rejoinder.cluster.probe import new_consumer
from rejoinder.inquiry.lookups import look_up
from rejoinder.kernel.task import Task
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.runtime.runner import Runner

log = logging.getLogger(__name__)
_LONG_POLL = 30_000  # milliseconds. A broker answers as soon as it has a record
_MOST_WAITING = 100  # questions; the askers of further ones read the changelogs


class Answering:
    def __init__(self, deployment: Deployment, service: str, runners: Mapping[int, Runner[Any]]) -> None:
        self._deployment, self._service, self._runners = deployment, service, runners
        self._topic = deployment.topics.lookups
        self._questions = asyncio.Queue[tuple[bytes, Question]](_MOST_WAITING)

    async def run(self) -> None:
        loop, ended = asyncio.get_running_loop(), Event()
        listening = asyncio.to_thread(self._listen, lambda *said: loop.call_soon_threadsafe(self._queue, *said), ended)
        try:
            await asyncio.gather(listening, self._answer_each())
        finally:
            ended.set()

    def _queue(self, identity: bytes, question: Question) -> None:
        with suppress(asyncio.QueueFull):
            self._questions.put_nowait((identity, question))

    def _listen(self, hear: Callable[[bytes, Question], object], ended: Event) -> None:
        settings, group = self._deployment.settings, self._deployment.topics.group("lookups")
        options = {"auto.offset.reset": "latest", "fetch.wait.max.ms": _LONG_POLL}
        while not ended.is_set():
            with closing(new_consumer(settings, group, options)) as consumer:
                consumer.assign([TopicPartition(self._topic, 0, OFFSET_END)])
                for record in _records(consumer, ended):
                    key = record.key() or b""
                    question = question_in(record.value()) if key.startswith(QUESTION) else None
                    if question and question.service == self._service:
                        hear(key.removeprefix(QUESTION), question)
            ended.wait(PATIENCE)  # what is wrong with the topic is reported elsewhere

    async def _answer_each(self) -> None:
        while True:
            identity, question = await self._questions.get()
            if runners := dict(self._runners):
                found = await asyncio.gather(*(self._ask(runner, question) for runner in runners.values()))
                answer = Answer(self._deployment.topics.epoch.number, dict(zip(runners, found, strict=True)))
                await asyncio.to_thread(self._send, identity, answer)

    async def _ask(self, runner: Runner[Any], question: Question) -> Found | None:
        def look(task: Task) -> Found | None:
            try:
                return look_up(question, task.store, self._deployment.versions.compiled(task.program.version))
            except Exception:  # it has only read, so the task goes on. The asker meets the fault in the changelog
                log.debug("cannot answer %s", question, exc_info=True)
                return None

        try:
            return await asyncio.wait_for(runner.as_committed(look), PATIENCE)
        except TimeoutError:
            return None

    def _send(self, identity: bytes, answer: Answer) -> None:
        with suppress(KafkaException):
            producer = new_producer(self._deployment.settings, self._topic)
            producer.produce(self._topic, answer.packed(), ANSWER + identity, 0)
            producer.flush(PATIENCE)


def _records(consumer: Consumer, ended: Event) -> Iterator[Message]:
    """Until an error comes."""
    while not ended.is_set():
        if (record := consumer.poll(1)) is not None:
            if record.error():
                return
            yield record
