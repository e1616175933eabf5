"""Fetches Apache Kafka's jars into the user's cache, once. `jars.txt` pins each by its checksum."""

import hashlib
import logging
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from rejoinder.cluster.errors import CannotRun

log = logging.getLogger(__name__)
MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"
ATTEMPTS = 3


class Jar(NamedTuple):
    group: str
    artifact: str
    version: str
    sha256: str

    @property
    def file(self) -> str:
        return f"{self.artifact}-{self.version}.jar"

    @property
    def path(self) -> str:
        return f"{self.group.replace('.', '/')}/{self.artifact}/{self.version}/{self.file}"


def pinned() -> list[Jar]:
    lines = files(__package__).joinpath("jars.txt").read_text().splitlines()
    return [Jar(*line.replace(":", " ").split()) for line in lines if not line.startswith("#")]


def kafka_version() -> str:
    return next(jar.version for jar in pinned() if jar.artifact == "kafka-clients")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rejoinder" / "kafka"


def fetch(jars: list[Jar], folder: Path) -> list[Path]:
    """Returns the jars' files. One that is missing or damaged is downloaded."""
    if missing := [jar for jar in jars if not _is_intact(folder / jar.file, jar)]:
        log.info("fetching Apache Kafka into %s, once (%d files)", folder, len(missing))
        repository = (os.environ.get("REJOINDER_MAVEN_REPOSITORY") or MAVEN_CENTRAL).rstrip("/")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda jar: _download(repository, jar, folder), missing))
        except OSError as error:
            raise CannotRun(f"cannot write to {folder}: {error.strerror}; XDG_CACHE_HOME moves it") from None
    return [folder / jar.file for jar in jars]


def _is_intact(file: Path, jar: Jar) -> bool:
    return file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == jar.sha256


def _download(repository: str, jar: Jar, folder: Path) -> None:
    for attempt in range(1, ATTEMPTS + 1):
        try:
            with urlopen(f"{repository}/{jar.path}", timeout=30) as response:
                content = response.read()
            break
        except (OSError, HTTPException, ValueError) as error:
            if attempt == ATTEMPTS:
                hint = "REJOINDER_MAVEN_REPOSITORY names a mirror"
                raise CannotRun(f"cannot fetch {jar.file}: {error}; {hint}") from None
    if hashlib.sha256(content).hexdigest() != jar.sha256:
        raise CannotRun(f"the download of {jar.file} does not have the pinned checksum")
    # Another process may be fetching the same file, or reading it.
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".part", delete=False) as part:
        part.write(content)
    os.replace(part.name, folder / jar.file)
