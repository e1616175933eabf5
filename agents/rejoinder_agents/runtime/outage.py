"""Watches whether Kafka answers, so that an outage is one line in the log and everything else can wait for its end."""

import asyncio
import logging

from rejoinder.cluster.clock import wall
from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.probe import Probe
from rejoinder.kernel.order import DAWN
from rejoinder_agents import metrics

log = logging.getLogger(__name__)


class OutageWatch:
    def __init__(self, probe: Probe, topic: str) -> None:
        self._probe, self._topic = probe, topic
        self.up = asyncio.Event()
        self.trouble: str | None = None
        self.ended = DAWN  # the wall time at which the last outage did

    async def run(self) -> None:
        while True:
            try:
                await asyncio.to_thread(self._probe.reach, self._topic)
            except CannotRun as error:
                if not self.trouble:
                    log.error("%s; waiting for it", error)
                self.trouble = str(error)
                self.up.clear()
                metrics.BROKER_UP.set(0)
                await asyncio.sleep(0.2)
            else:
                if self.trouble:
                    log.info("Kafka answers again")
                    self.trouble, self.ended = None, wall()
                self.up.set()
                metrics.BROKER_UP.set(1)
                await asyncio.sleep(2)
