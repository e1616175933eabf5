"""The `rejoinder` command with all state in memory alone, to show what the disk costs. Its tasks must begin empty."""

from unittest import mock

from rejoinder.cli.main import main
from rejoinder.kernel.store import Store

if __name__ == "__main__":
    with mock.patch("rejoinder.kernel.task.Store.__init__", lambda store, _, begin=Store.__init__: begin(store, {})):
        main()
