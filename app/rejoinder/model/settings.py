"""Values that may come from the environment."""

import os
import re
from dataclasses import dataclass

from rejoinder.model.problems import NOWHERE, Mistake, Place

VARIABLE = re.compile(r"\$\{env:([A-Za-z_]\w*)(?::-([^}]*))?\}")


@dataclass(frozen=True)
class Setting:
    """A literal that may hold `${env:NAME}`. It shows as written; only `resolve` reads the environment."""

    written: str
    place: Place = NOWHERE

    def __str__(self) -> str:
        return self.written

    @property
    def is_fixed(self) -> bool:
        return not VARIABLE.search(self.written)

    def resolve(self) -> str:
        """Raises Mistake if a variable with no default is not set."""

        def look_up(found: re.Match[str]) -> str:
            name, default = found.groups()
            value = os.environ.get(name) if default is None else os.environ.get(name) or default
            if value is None and name == "WITHHELD":
                hint = "these files are from a stored version, which holds no secrets; write the value here again"
                raise Mistake("this value was withheld", self.place, hint)
            if value is None:
                raise Mistake(f"the environment variable {name} is not set", self.place)
            return value

        return VARIABLE.sub(look_up, self.written)

    def from_environment(self) -> list[str]:
        """The values that `resolve` puts in, which no message may show. Raises Mistake as that does."""
        self.resolve()
        return [os.environ.get(name, "") for name, _ in VARIABLE.findall(self.written)]
