"""Handles the signals that ask a process to stop: Ctrl-C, Ctrl-Break, `kill` and a closed terminal."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

if sys.platform == "win32":
    _STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    _STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def stops_handled(handler: Callable[[int], object]) -> Iterator[None]:
    """Sends the signals to a handler, if this is the main thread. Those that are ignored, as under nohup, stay so."""
    with ExitStack() as restoring:
        for number in _STOPS if threading.current_thread() is threading.main_thread() else ():
            if (before := signal.getsignal(number)) not in (signal.SIG_IGN, None):
                restoring.callback(signal.signal, number, before)
                signal.signal(number, lambda arrived, _: handler(arrived))
        yield


@contextmanager
def stops_delayed() -> Iterator[None]:
    """Holds the signals back until the block ends. A signal mask would not do: BLAS's threads would take them."""
    arrived: list[int] = []
    try:
        with stops_handled(arrived.append):
            yield
    finally:
        for number in arrived:
            signal.raise_signal(number)
