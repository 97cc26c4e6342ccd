"""Runs a command, and writes its seconds and peak bytes to the file that is named first.

A child's peak memory starts at its parent's, so the parent must be as small as this.
"""

import os
import sys
import time
from pathlib import Path

report, *command = sys.argv[1:]
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
seconds = time.perf_counter() - started
peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
Path(report).write_text(f"{seconds} {peak_bytes}")
sys.exit(os.waitstatus_to_exitcode(status))
