"""All that we assume of Faust. `tests/kafka/test_group.py` fails if one of these assumptions stops holding.

Faust gives a role its consumer group, which deals the tasks that no worker has yet, and its agent. It neither reads nor
writes for us: its transactions do not span a task's outputs, state and position.
"""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import faust
from aiokafka.protocol.group import LeaveGroupRequest  # type: ignore[import-untyped]
from faust.app import base
from faust.stores import memory
from faust.types import TP
from mode import CrashingSupervisor
from mode.utils.queues import FlowControlEvent, ThrowableQueue

from rejoinder.cluster.settings import KafkaSettings

STUCK = 90  # seconds without a settled assignment, after which a member is given up
_faust_log = logging.getLogger("faust")  # or Faust would log as this module, in our subclasses


class GroupLost(Exception):
    """This member is of no more use. A new one can join."""


def hush_cancelled_threads() -> None:
    """If Faust stops during an outage, its consumer's thread ends with a traceback that tells of nothing wrong."""
    usual = threading.excepthook
    threading.excepthook = lambda ended: None if ended.exc_type is asyncio.CancelledError else usual(ended)


class TaskStore(memory.Store[bytes, bytes]):
    """The store behind a role's table (the `faust.stores` entry point `rejoinder`). Tasks restore and hold the rows."""

    logger = _faust_log

    def persisted_offset(self, tp: TP) -> int:
        return 2**62  # past every end, so Faust replays nothing

    def apply_changelog_batch(self, *_: Any, **__: Any) -> None:
        raise AssertionError("Faust is reading the changelog")

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        cast(_App, self.app).assign({tp.partition for tp in assigned})


class _Lossless(faust.Channel[Any]):
    """Faust stops and empties an ordinary channel at each rebalance, even for partitions that stay."""

    @property
    def queue(self) -> "ThrowableQueue[Any]":
        return cast(_App, self.app).deliveries


class _App(faust.App):
    class BootStrategy(base.BootStrategy):
        enable_kafka_producer = False

    logger = _faust_log
    assign: Callable[[set[int]], None]
    deliveries: "ThrowableQueue[Any]"

    def _on_rebalance_when_stopped(self) -> None:
        """Faust would close the consumer's connections from a thread that does not own them."""


async def _resign(consumer: Any) -> None:
    """Takes Faust's aiokafka consumer out of its group. Runs on that consumer's loop.

    Its own way to stop first waits for a rebalance to end, which takes a whole session if another member has died.
    """
    if not (coordinator := consumer._coordinator):  # it is still connecting
        return
    for name in ("_coordination_task", "_heartbeat_task"):  # in this order: the first starts the second
        while (task := getattr(coordinator, name)) and not task.done():
            task.cancel()  # again and again, as it swallows some
            await asyncio.sleep(0)
    member = coordinator.member_id
    coordinator.reset_generation()
    if member:
        await coordinator.ensure_coordinator_known()
        request = LeaveGroupRequest(coordinator.group_id, member)
        # On a new connection: a broker answers in order, and the usual one may be waiting for the answer to a join.
        await consumer._client.send(coordinator.coordinator_id, request, group="leaving")


async def _attempt(work: Awaitable[None], patience: float) -> None:
    """Waits for it, however it ends. It goes on by itself if our patience ends first.

    When Faust stops, it cancels all that runs on its thread. An `await` would pass that on, and end the caller unheard.
    """
    await asyncio.wait([asyncio.gather(work, return_exceptions=True)], timeout=patience)


class Member:
    """One membership of a role's group.

    `assign` is told all the partitions that are ours after each rebalance, and must return at once.
    `agent` is given what is passed to `deliver`, in order.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        group: str,
        changelog: str,
        partitions: int,
        data_dir: Path,
        assign: Callable[[set[int]], None],
        agent: Callable[[AsyncIterable[Any]], Awaitable[None]],
    ) -> None:
        self._assign, self._joined, self._left = assign, False, False
        self._app = app = _App(
            group,
            **settings.for_faust(),
            store="rejoinder://",
            datadir=data_dir,
            recovery_consistency_check=False,  # it would notice that the persisted offset is past the end
            consumer_auto_offset_reset="latest",
            broker_max_poll_interval=1e9,  # Faust fetches nothing, and would leave the group for good after 1,000 s
            stream_recovery_delay=0,
            stream_wait_empty=False,
            agent_supervisor=CrashingSupervisor,  # a restarted agent would skip its batch
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,  # its pages would show the tables on every interface
        )
        app.assign = self._assigned
        app.deliveries = ThrowableQueue(maxsize=1, flow_control=FlowControlEvent(initially_suspended=False))
        app.Table("tasks", partitions=partitions, changelog_topic=app.topic(changelog))
        app.agent(_Lossless(app), name=group)(agent)

    def _assigned(self, partitions: set[int]) -> None:
        if not self._left:
            self._joined = True
            self._assign(partitions)

    @property
    def settled(self) -> bool:
        """False during a rebalance, when the last assignment may be stale."""
        return self._joined and not self._app.rebalancing

    async def deliver(self, item: Any) -> None:
        """Waits while the agent is busy."""
        await self._app.deliveries.put(item)

    async def run(self) -> None:
        """Raises GroupLost, which an outage can cause. It ends in no other way than by being cancelled."""
        starting, settled_at = asyncio.ensure_future(self._app.start()), time.monotonic()
        try:
            while not self._app.should_stop:
                if starting.cancelled():
                    raise GroupLost("its start was cancelled")
                if starting.done() and (error := starting.exception()):
                    raise GroupLost(repr(error))
                if self.settled:
                    settled_at = time.monotonic()
                elif time.monotonic() - settled_at > STUCK:
                    raise GroupLost(f"no assignment for {STUCK} s")
                await asyncio.sleep(0.5)
            raise GroupLost(repr(self._app.crash_reason))
        finally:
            starting.cancel()

    async def leave(self, patience: float) -> None:
        """Tells the group, so that it need not wait for our session to end."""
        self._left = True
        # Faust cannot stop cleanly in its first second, nor in an outage.
        await _attempt(self._stop(patience), patience)

    async def _stop(self, patience: float) -> None:
        thread = getattr(self._app._consumer, "_thread", None)
        if thread and thread._consumer and not thread.thread_loop.is_closed():
            with suppress(RuntimeError):  # the loop has closed just now
                resigning = asyncio.run_coroutine_threadsafe(_resign(thread._consumer), thread.thread_loop)
                # In an outage there is nobody to tell, and the session ends by itself.
                await _attempt(asyncio.wrap_future(resigning), patience)
                resigning.cancel()
        await self._app.stop()
