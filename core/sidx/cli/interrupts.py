"""Makes Ctrl-C work while the embedded engine runs a long statement, when Python cannot raise KeyboardInterrupt."""

import os
import signal
import threading
import time
from typing import TYPE_CHECKING
from weakref import WeakSet

if TYPE_CHECKING:
    from sidx.indexer import Indexer

EXIT_INTERRUPTED = 130
CANCEL_AFTER_SECONDS = 0.5
EXIT_AFTER_SECONDS = 3

open_indexers: "WeakSet[Indexer]" = WeakSet()


def exit_soon_after_interrupt() -> None:
    """After SIGINT, cancels what runs and then ends the process, unless it has ended. That loses nothing committed."""
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=(signals,), daemon=True).start()


def _watch(signals: int) -> None:
    while signal.SIGINT not in os.read(signals, 64):
        pass
    time.sleep(CANCEL_AFTER_SECONDS)
    for indexer in list(open_indexers):
        threading.Thread(target=indexer.cancel, daemon=True).start()
    time.sleep(EXIT_AFTER_SECONDS - CANCEL_AFTER_SECONDS)
    os._exit(EXIT_INTERRUPTED)
