"""The worker that has the first task of sense has each version warmed. A replay would starve its event loop, so that
runs in a child process."""

import asyncio
import logging
import os
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from rejoinder.cluster.versions.ledger import Obstacle
from rejoinder_agents.runtime.deployment import Deployment
from rejoinder_agents.warming.order import order_for

log = logging.getLogger(__name__)
LOOK_EVERY = 0.1  # seconds
GRACE = 15  # seconds for which a replay goes on without the task, which a rebalance often gives back
FIRST_PAUSE, LONGEST_PAUSE = 2, 60  # seconds after a failure


class WarmingDuty:
    def __init__(self, deployment: Deployment, has_first_task: Callable[[], bool]) -> None:
        self._deployment, self._versions, self._has_first_task = deployment, deployment.versions, has_first_task

    def _due(self) -> int:
        """The version to warm, or 0. One that was stored during a rescale is left to the next epoch."""
        ledger = self._versions.ledger
        number, is_settled = ledger.to_warm, not ledger.next_rescale and ledger.epoch == self._versions.epoch
        return number if number and is_settled and number <= self._versions.ready else 0

    async def run(self) -> None:
        pause = FIRST_PAUSE
        while True:
            await self._versions.until(self._due)
            if not self._has_first_task():
                await asyncio.sleep(LOOK_EVERY)
            elif cause := await self._warm(number := self._due()):
                log.warning("version %d could not be warmed, trying again in %d s: %s", number, pause, cause)
                remedy = "Mend that, or deploy the same files with --cold"
                self._versions.say(Obstacle(number, f"the replay of history failed: {cause[:500]}. {remedy}"))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._versions.until(lambda: self._due() != number), pause)
                pause = min(2 * pause, LONGEST_PAUSE)
            else:
                pause = FIRST_PAUSE

    async def _warm(self, number: int) -> str:
        """Gives why it failed, if it did."""
        deployment, pipe = self._deployment, asyncio.subprocess.PIPE
        log.info("warming version %d from history", number)
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", __package__),
            stdin=pipe,  # it ends when this is closed, as when the worker is killed
            stderr=pipe,
            env=os.environ | {"TMPDIR": str(deployment.data_dir)},
            start_new_session=True,
        )
        assert child.stdin and child.stderr
        said, owned_at = asyncio.ensure_future(child.stderr.read()), time.monotonic()
        try:
            child.stdin.write(
                pickle.dumps(order_for(number, deployment.partitions, deployment.settings, deployment.compiled))
            )
            while self._due() == number and time.monotonic() - owned_at < GRACE:
                if said.done() and (status := await child.wait()):
                    return _last_line(said.result()) or f"its process ended with status {status}"
                await asyncio.sleep(LOOK_EVERY)
                owned_at = time.monotonic() if self._has_first_task() else owned_at
            return ""
        finally:
            said.cancel()
            child.stdin.close()
            with suppress(ProcessLookupError):
                child.kill()


def _last_line(output: bytes) -> str:
    return output.decode(errors="replace").strip().rpartition("\n")[2]
