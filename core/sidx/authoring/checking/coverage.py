"""Which parsers a plugin's fixtures reach: those that its package ships, and those that its tests build.

They are decoded in a process of their own, because this one may hold a database, and can then open no other.
"""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from sidx.authoring.events import read_events
from sidx.authoring.matching import Matcher, complete_operations
from sidx.errors import PluginError
from sidx.language.protocol import Protocol
from sidx.language.rows import Ignored
from sidx.language.steps import Parser
from sidx.store import Store
from sidx_decoders.patterns.forms import canonical


@dataclass(frozen=True)
class Coverage:
    uncovered: list[Parser]
    """Those that no fixture reaches. Events that are ignored need none."""
    tests_fail: bool = False


class Tally:
    """Watches every `decode`, and strikes off the parsers that its fixtures reach."""

    def __init__(self, protocol: Protocol) -> None:
        self.protocol = protocol
        parsers = enumerate(protocol.parsers)
        self.unreached = {
            number: canonical(parser) for number, parser in parsers if parser.table is not Ignored.__table__
        }

    def __call__(self, db: Store, protocol: Protocol) -> None:
        if protocol.name == self.protocol.name and self.unreached:
            matcher = Matcher(db, protocol)
            fits = matcher.fits(read_events(db, matcher.source).values())
            reached = {canonical(parser) for parser in protocol.parsers if complete_operations(parser, fits)}
            self.unreached = {number: text for number, text in self.unreached.items() if text not in reached}


def measure_coverage(protocol: Protocol) -> Coverage:
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder) / "coverage.json"
        command = [sys.executable, "-P", "-m", __package__, protocol.name, str(answer)]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        ended = subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment, check=False)
        if ended.returncode:
            cause = ended.stderr.strip().rpartition("\n")[2]
            raise PluginError(f"{protocol.name} cannot be checked: {cause}")
        numbers, tests_fail = json.loads(answer.read_text())
    return Coverage([protocol.parsers[number] for number in numbers], tests_fail)
