"""Makes Ctrl-C work while the embedded engine runs a long statement, when Python cannot raise KeyboardInterrupt."""

import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from weakref import WeakSet

if TYPE_CHECKING:
    from sidx.indexer import Indexer

EXIT_CODES: dict[int, int] = {signal.SIGINT: 130, signal.SIGTERM: 0}
CANCEL_AFTER_SECONDS = 0.5
EXIT_AFTER_SECONDS = 3

open_indexers: "WeakSet[Indexer]" = WeakSet()


def exit_soon_after_interrupt() -> None:
    """After SIGINT, cancels what runs and then ends the process, unless it has ended. That loses nothing committed."""
    signals, wakeup = socket.socketpair()  # Windows takes no pipe here.
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=(signals,), daemon=True).start()


@contextmanager
def stopping_on_termination() -> Iterator[None]:
    """Within the block SIGTERM is a request to stop, with exit code 0. Python tells only of signals that it handles."""
    before = signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _watch(signals: socket.socket) -> None:
    while (received := signals.recv(1)[0]) not in EXIT_CODES:
        pass
    for indexer in list(open_indexers):
        indexer.stop.set()
    time.sleep(CANCEL_AFTER_SECONDS)
    for indexer in list(open_indexers):
        threading.Thread(target=indexer.cancel, daemon=True).start()
    time.sleep(EXIT_AFTER_SECONDS - CANCEL_AFTER_SECONDS)
    os._exit(EXIT_CODES[received])
