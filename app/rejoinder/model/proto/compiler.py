"""Compiles Protobuf schemas with protoc, and links them."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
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


class Linked(NamedTuple):
    pool: DescriptorPool
    files: dict[str, FileDescriptorProto]  # those that were compiled here have their lines


def imports_of(text: str) -> list[str]:
    """It may find one in a comment too."""
    return _IMPORT.findall(text)


def is_file_name(name: str) -> bool:
    """Whether it can be imported, and stays inside a folder."""
    return bool(_FILE_NAME.fullmatch(name))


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
    """Each source is a text or is compiled already, and goes by the name that imports it. Raises BadProto."""
    if odd := [name for name in sources if not is_file_name(name)]:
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
        given = FileDescriptorSet(file=files.values()).SerializeToString()
        files |= {file.name: file for file in FileDescriptorSet.FromString(_compile(tuple(texts.items()), given)).file}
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
def _compile(texts: tuple[tuple[str, str], ...], given: bytes) -> bytes:
    """In a process of its own, since protoc writes its errors to standard error and may abort."""
    options = ["-I.", "--descriptor_set_in=../given", "--descriptor_set_out=../made", "--include_source_info"]
    command = [sys.executable, "-P", "-c", _PROTOC, *options, *(name for name, _ in texts)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "given").write_bytes(given)
        for name, text in texts:
            path = Path(folder, "files", name)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(_MAP_ENTRY.sub("", text).encode(errors="replace"))
            except (FileExistsError, NotADirectoryError, IsADirectoryError):
                raise BadProto(Fault(name, 0, 0, f"`{name}` names both a file and a folder")) from None
        try:
            ended = subprocess.run(command, cwd=Path(folder, "files"), capture_output=True, timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            raise BadProto(Fault(texts[0][0], 0, 0, f"protoc did not finish within {_SECONDS} seconds")) from None
        if ended.returncode:
            raise BadProto(*_faults(ended.stderr.decode(errors="replace"), dict(texts)))
        return Path(folder, "made").read_bytes()


def _faults(output: str, texts: dict[str, str]) -> list[Fault]:
    """Those with a line, if there are any: protoc also reports a missing import under the name that is missing."""
    faults = []
    for found in filter(None, map(_FAULT.fullmatch, output.splitlines())):
        name, line, column, message = found.groups()
        if name in texts and not message.startswith("warning"):
            faults.append(Fault(name, int(line or 0), int(column or 0), _in_our_words(message)))
    whole = Fault(next(iter(texts)), 0, 0, f"protoc failed: {output.strip()[-200:]}")
    return [fault for fault in faults if fault.line] or faults or [whole]


def _in_our_words(message: str) -> str:
    return re.sub(r'"([^"]*)"', r"`\1`", message[0].lower() + message[1:]).removesuffix(".")
