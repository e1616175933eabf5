"""Runs a program for an event: an argument list, no shell, and the envelope on standard input."""

import asyncio
import errno
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from rejoinder.adapters.sending import NO_WHY, Excerpts, Failed, Refused, Why, as_text, told, value_of
from rejoinder.model.deliveries import Command, Computed
from rejoinder.model.problems import Mistake
from rejoinder.model.secrets import WITHHELD, withheld
from rejoinder.model.types import ID, TYPE, Event

_FINAL = (os.EX_USAGE, os.EX_DATAERR)  # the exit statuses that blame the event
_ROOM_FOR_CAUSES = 65_536  # Linux takes no variable beyond 128 KiB
_OUTPUT_READ = 16_384


class CommandSender:
    def __init__(self, command: Command, timeout: float, folder: Path) -> None:
        self._command = command
        self._timeout = timeout
        self._folder = folder
        written = command.program.resolve()
        if not (program := shutil.which(self._folder / written if os.sep in written else written)):
            raise Mistake(f"there is no program `{command.program}` that may be run", command.program.place)
        self._program = os.path.abspath(program)
        self._excerpts = Excerpts(command.arguments, others=[command.program])

    async def send(self, event: Event, envelope: bytes, why: Why = NO_WHY) -> None:
        arguments = self._arguments(event)
        # Ours hold Kafka's passwords.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("REJOINDER_")}
        environment |= {"REJOINDER_EVENT_ID": event[ID].replace("\0", ""), "REJOINDER_EVENT_TYPE": event[TYPE]}
        for name, text in told(why, _ROOM_FOR_CAUSES).items():
            environment[f"REJOINDER_{name.upper()}"] = text.replace("\0", "")
        try:
            # Files and not pipes: a child that the program leaves running would hold a pipe open.
            with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
                given.write(envelope + b"\n")
                given.seek(0)
                status = await self._run(arguments, environment, given, said)
                said.seek(max(0, said.seek(0, os.SEEK_END) - _OUTPUT_READ))
                excerpt = self._excerpts.of(said.read(_OUTPUT_READ), event, last=True)
        except OSError as error:
            kind = Refused if error.errno == errno.E2BIG else Failed
            raise kind(f"the command cannot be started: {os.strerror(error.errno or 0).lower()}") from None
        if status is None:
            raise Failed(f"the command was killed after {self._timeout:g} s{excerpt}")
        if status:
            ending = f"status {status}" if status > 0 else f"signal {-status}"
            raise (Refused if status in _FINAL else Failed)(f"the command ended with {ending}{excerpt}")

    async def _run(self, arguments: list[str], env: dict[str, str], given: IO[bytes], said: IO[bytes]) -> int | None:
        """The exit status, or None if its time ran out."""
        process = subprocess.Popen(
            [self._program, *arguments],
            stdin=given,
            stdout=subprocess.DEVNULL,
            stderr=said,
            cwd=self._folder,
            env=env,
            start_new_session=True,
        )
        ended = asyncio.ensure_future(asyncio.to_thread(process.wait))
        try:
            await asyncio.wait([ended], timeout=self._timeout)
            return ended.result() if ended.done() else None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # its own group, so its children too

    def _arguments(self, event: Event) -> list[str]:
        arguments: list[str] = []
        options_ended = False
        for part in self._command.arguments:
            value = value_of(part, event)
            for item in value if isinstance(value, list) else [value]:
                if "\0" in (text := as_text(item)):
                    raise Refused("an argument cannot hold a null character")
                if isinstance(part, Computed) and isinstance(item, str) and not options_ended:
                    _refuse_option(text, part)
                arguments.append(text)
            options_ended |= not isinstance(part, Computed) and value == "--"
        return arguments

    async def close(self) -> None:
        """Nothing stays open between commands."""


def _refuse_option(text: str, part: Computed) -> None:
    """An event's text must not become an option, unless the expression itself begins with one."""
    if text.startswith("-") and not part.written.lstrip().startswith(('"-', "'-")):
        is_secret = withheld(f"={part.written}") == WITHHELD
        gives = "an argument begins with `-`" if is_secret else f"`={part.written}` gives {text[:100]!r}"
        raise Refused(f"{gives}, which would be read as an option; put `--` before it")
