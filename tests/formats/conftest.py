import os
import threading

import pytest

from tests.formats.real_registry import apicurio, real_registry  # noqa: F401
from tests.formats.registry import Registry


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("REJOINDER_SCHEMA_REGISTRY", "REJOINDER_WRITER_SCHEMAS")):
            monkeypatch.delenv(name)


@pytest.fixture
def registry(monkeypatch):
    with Registry() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("REJOINDER_SCHEMA_REGISTRY", server.url)
        yield server
        server.shutdown()
