"""The child process. It reads its order from standard input, and says on standard error why it failed."""

import gc
import os
import pickle
import sys
import threading

from confluent_kafka import KafkaException

from rejoinder.cluster.errors import CannotRun
from rejoinder.cluster.probe import describe
from rejoinder_agents.warming.warmer import Warmer


def _end_with_the_worker() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _warm() -> str:
    order = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    try:
        Warmer(order).run()
    except KafkaException as error:
        return describe(error)
    except CannotRun as error:
        return str(error)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return ""


if __name__ == "__main__":
    gc.set_threshold(200_000)  # state holds no cycles, and the collector would walk it again and again
    cause = _warm()
    print(" ".join(cause.split()), file=sys.stderr, flush=True)
    os._exit(bool(cause))  # an ordinary exit would wait for clients, and free all state piece by piece
