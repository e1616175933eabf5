"""Compiles Protobuf schemas with protoc, and links them."""

import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool

_BUILT_IN = re.compile(r"(?:google/(?:protobuf|type|api|rpc)|confluent)/[a-z_/]+\.proto")
_FILE_NAME = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*", re.ASCII)
_IMPORT = re.compile(r"""\bimport\s*(?:(?:public|weak|option)\s*)?["']([^"'\n]+)["']""")
_FAULT = re.compile(r"(.+?):(?:(\d+):(\d+):)? (.+)")
# Registries print a map's entry with this option, which protoc keeps for itself. Without it, the bytes are the same.
_MAP_ENTRY = re.compile(r"\boption[ \t]+map_entry[ \t]*=[ \t]*true[ \t]*;")
_PROTOC = (
    "import sys; from grpc_tools._protoc_compiler import run_main; sys.exit(run_main([a.encode() for a in sys.argv]))"
)
_SECONDS = 120
_LONGEST_NAME = 200
_CRASHES = (signal.SIGABRT, signal.SIGSEGV)


class Fault(NamedTuple):
    file: str
    line: int  # from 1, or 0 for the whole file
    column: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else self.message


class BadProto(Exception):
    def __init__(self, *faults: Fault) -> None:
        super().__init__(str(faults[0]))
        self.faults = faults


class NoCompiler(Exception):
    """protoc could not do its work, through no fault of the schema."""


class Linked(NamedTuple):
    pool: DescriptorPool
    files: dict[str, FileDescriptorProto]  # those that were compiled here have their lines


def imports_of(text: str) -> list[str]:
    """It may find one in a comment too."""
    return _IMPORT.findall(text)


def is_file_name(name: str) -> bool:
    """Whether it can be imported, and stays inside a folder."""
    return len(name) <= _LONGEST_NAME and bool(_FILE_NAME.fullmatch(name))


@cache
def built_in(name: str) -> FileDescriptorProto | None:
    """One of Google's or Confluent's files, which any schema may import without bringing it."""
    if not _BUILT_IN.fullmatch(name):
        return None
    package = "confluent_kafka.schema_registry." if name.startswith("confluent/") else ""
    try:
        module = import_module(package + name.removesuffix(".proto").replace("/", ".") + "_pb2")
    except ImportError:
        return None
    return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)


def link(sources: Mapping[str, str | FileDescriptorProto]) -> Linked:
    """Each source is a text or a descriptor, by the name that imports it. Raises BadProto or NoCompiler."""
    folders = {str(folder) for name in sources for folder in PurePosixPath(name).parents}
    if odd := [name for name in sources if name in folders or not is_file_name(name)]:
        raise BadProto(Fault(odd[0], 0, 0, f"{odd[0][:80]!r} cannot name a .proto file"))
    texts = {name: text for name, text in sources.items() if isinstance(text, str)}
    files = {name: file for name, file in sources.items() if not isinstance(file, str)}
    wanted = [name for text in texts.values() for name in imports_of(text)]
    wanted += [name for file in files.values() for name in file.dependency]
    while wanted:
        name = wanted.pop()
        if name not in texts and name not in files and (file := built_in(name)):
            files[name] = file
            wanted += file.dependency
    if texts:
        made = _compile(tuple(texts.items()), FileDescriptorSet(file=files.values()).SerializeToString())
        if isinstance(made, list):
            raise BadProto(*made)
        files |= {file.name: file for file in FileDescriptorSet.FromString(made).file}
    return Linked(_pool_of(files), files)


def _pool_of(files: dict[str, FileDescriptorProto]) -> DescriptorPool:
    pool = DescriptorPool()
    seen = set()

    def add(names: Iterable[str]) -> None:
        for name in names:
            if name in files and name not in seen:
                seen.add(name)
                add(files[name].dependency)
                try:
                    pool.AddSerializedFile(files[name].SerializeToString())
                except TypeError as error:
                    raise BadProto(Fault(name, 0, 0, str(error).partition(": ")[2] or str(error))) from None

    add(files)
    return pool


@lru_cache(64)
def _compile(texts: tuple[tuple[str, str], ...], given: bytes) -> bytes | list[Fault]:
    """The descriptors or the faults, either of which is remembered."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "given").write_bytes(given)
            for name, text in texts:
                path = Path(folder, "files", name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(_MAP_ENTRY.sub("", text).encode(errors="replace"))
            return _run_protoc(Path(folder), dict(texts))
    except OSError as error:
        raise NoCompiler(f"protoc cannot run: {error.strerror}; TMPDIR names its folder") from None
    except subprocess.TimeoutExpired:
        raise NoCompiler(f"protoc did not finish within {_SECONDS} seconds") from None


def _run_protoc(folder: Path, texts: dict[str, str]) -> bytes | list[Fault]:
    """In a process of its own, since it writes its errors to standard error and may abort."""
    options = ["-I.", "--descriptor_set_in=../given", "--descriptor_set_out=../made", "--include_source_info"]
    command = [sys.executable, "-P", "-c", _PROTOC, *options, *texts]
    ended = subprocess.run(command, cwd=folder / "files", capture_output=True, timeout=_SECONDS)
    output = ended.stderr.decode(errors="replace")
    if ended.returncode == 0:
        return (folder / "made").read_bytes()
    if faults := _faults(output, texts):
        return faults
    if -ended.returncode in _CRASHES:
        return [Fault(next(iter(texts)), 0, 0, f"protoc fails on this schema: {output.strip()[:200]}")]
    raise NoCompiler(f"protoc ended with the status {ended.returncode}: {output.strip()[-200:]}")


def _faults(output: str, texts: dict[str, str]) -> list[Fault]:
    """Those with a line, if there are any: protoc also reports a missing import under the name that is missing."""
    faults = []
    for found in filter(None, map(_FAULT.fullmatch, output.splitlines())):
        name, line, column, message = found.groups()
        if (name in texts or name.endswith(".proto")) and not message.startswith("warning"):
            faults.append(Fault(name, int(line or 0), int(column or 0), _in_our_words(message)))
    return [fault for fault in faults if fault.line] or faults


def _in_our_words(message: str) -> str:
    return re.sub(r'"([^"]*)"', r"`\1`", message[0].lower() + message[1:]).removesuffix(".")
