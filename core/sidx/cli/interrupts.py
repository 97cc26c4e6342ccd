"""Makes Ctrl-C work while the embedded engine runs a long statement, when Python cannot raise KeyboardInterrupt."""

import os
import signal
import threading
import time

EXIT_INTERRUPTED = 130
GRACE_SECONDS = 3


def exit_soon_after_interrupt() -> None:
    """Ends the process if it has not ended by itself soon after SIGINT. Only committed work is ever visible."""
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=(signals,), daemon=True).start()


def _watch(signals: int) -> None:
    while signal.SIGINT not in os.read(signals, 64):
        pass
    time.sleep(GRACE_SECONDS)
    os._exit(EXIT_INTERRUPTED)
