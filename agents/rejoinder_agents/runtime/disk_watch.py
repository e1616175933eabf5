"""Tells the metrics and `status` how much of the disk the copies of state take, and how much is left."""

import asyncio

from rejoinder.cluster.beats import Disk
from rejoinder.cluster.local_copies import LocalCopies
from rejoinder_agents import metrics
from rejoinder_agents.runtime.pulse import Pulse

EVERY = 5  # seconds


async def watch_disk(copies: LocalCopies, pulse: Pulse) -> None:
    while True:
        usage = await asyncio.to_thread(copies.usage)
        pulse.disk = Disk(usage.used, usage.free)
        metrics.DISK_USED.set(usage.used)
        metrics.DISK_FREE.set(usage.free)
        await asyncio.sleep(EVERY)
