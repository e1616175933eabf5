"""What a worker tells the process that warms a version."""

from dataclasses import dataclass, replace
from pathlib import Path

from rejoinder.cluster.settings import KafkaSettings
from rejoinder.compiler.build import Compiled, compile_context, stored_context
from rejoinder.model.document import Scalar
from rejoinder.model.files import Files
from rejoinder.model.problems import Place
from rejoinder.model.settings import Setting
from rejoinder.sections.user_code import Python, find_function


@dataclass(frozen=True)
class Order:
    """It has the worker's own files as they were at its start, since the folder may have been edited by now."""

    version: int
    partitions: int
    settings: KafkaSettings
    name: Setting
    files: Files
    functions: dict[str, tuple[str, Place, Path]]

    def own(self) -> Compiled:
        found = {
            user: find_function(Scalar.at(written, place), folder)
            for user, (written, place, folder) in self.functions.items()
        }
        context = replace(stored_context(self.files, None, tracing=False), python=Python(found))
        context.application.name = self.name
        return compile_context(context)


def order_for(version: int, partitions: int, settings: KafkaSettings, own: Compiled) -> Order:
    origins = own.context.python.origins.items()
    functions = {user: (written[:], written.place, folder) for user, (written, folder) in origins}
    return Order(version, partitions, settings, own.application.name, own.files, functions)
