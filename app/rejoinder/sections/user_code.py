"""Finds the Python functions that an application names."""

import importlib
import sys
from collections.abc import Callable, Mapping
from hashlib import blake2b
from pathlib import Path
from types import ModuleType
from typing import Any

from rejoinder.model.document import Scalar
from rejoinder.model.problems import Mistake, nearest


class Python:
    """The functions of services and knowledge. A stored version imports nothing: it gets those of the same name in
    the process's own files, so whoever can write to a topic cannot choose what runs."""

    def __init__(self, lent: Mapping[str, Callable[..., Any]] | None = None) -> None:
        self._lent = lent
        self.found: dict[str, Callable[..., Any]] = {}  # by `service NAME` or `knowledge NAME`
        self.origins: dict[str, tuple[Scalar, Path]] = {}  # what each was found by, for another process
        self.missing: list[str] = []

    def find(self, user: str, written: Scalar, folder: Path) -> Callable[..., Any]:
        def absent(*_: object) -> None:
            raise LookupError(f"the Python of {user} is not among this process's own files")

        if self._lent is not None and user not in self._lent:
            self.missing.append(user)
            return absent
        self.found[user] = find_function(written, folder) if self._lent is None else self._lent[user]
        self.origins[user] = written, folder
        return self.found[user]


def find_function(written: Scalar, folder: Path) -> Callable[..., Any]:
    """`module:function`. The module is beside the YAML file, in the application's folder, or installed."""
    name, _, attribute = written.partition(":")
    if not attribute.isidentifier() or not all(part.isidentifier() for part in name.split(".")):
        raise Mistake(f"`{written}` does not name a function", written.place, "write module:function")
    try:
        module = _module(name, [Path(written.place.file).parent.resolve(), folder.resolve()])
    except Exception as error:  # whatever importing the user's code raises
        raise Mistake(f"cannot import `{name}`: {type(error).__name__}: {error}", written.place) from None
    function: Callable[..., Any] | None = getattr(module, attribute, None)
    if not callable(function):
        known = [name for name, value in vars(module).items() if callable(value) and not name.startswith("_")]
        raise Mistake(f"`{name}` has no function `{attribute}`", written.place, nearest(attribute, known))
    return function


def _module(name: str, folders: list[Path]) -> ModuleType:
    for folder in folders:
        file = folder.joinpath(*name.split(".")).with_suffix(".py")
        if (file.is_file() or file.with_suffix("").is_dir()) and str(folder) not in sys.path:
            sys.path.append(str(folder))  # for the modules that it imports in turn
        if file.is_file():
            # Named after its place and text, so that two applications, or two versions of one, can be loaded at once.
            source = file.read_bytes()
            own = "rejoinder_application_" + blake2b(bytes(file) + source, digest_size=8).hexdigest()
            if own not in sys.modules:
                module = sys.modules[own] = ModuleType(own)
                module.__file__ = str(file)
                try:
                    exec(compile(source, file, "exec"), vars(module))
                except BaseException:
                    del sys.modules[own]
                    raise
            return sys.modules[own]
    return importlib.import_module(name)
