"""Times commands as processes of their own, and keeps the inputs that are slow to make."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.shared import EVENTS, SHARED

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".bench"
SIDX = Path(sys.executable).with_name("sidx")
FIRST_LEDGER = 63_100_000
EARLIER_RELEASE = "0b03c62"
EARLIER_PLUGINS = ["aquarius", "band", "blend", "cctp", "comet", "defindex", "phoenix", "redstone", "reflector"]
EARLIER_PLUGINS += ["rozo", "sep41", "sorocredit", "soroswap"]
_UNSET = ("SIDX_", "AWS_", "PYTHONDONTWRITEBYTECODE")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(_UNSET)}


class BenchmarkError(Exception):
    """A command failed, or its result is wrong."""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


class Line(NamedTuple):
    job: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    baseline: str = ""

    def cells(self):
        if self.at_least is not None:
            target, is_met = f"≥ {figure(self.at_least)}", self.value >= self.at_least
        elif self.at_most is not None:
            target, is_met = f"≤ {figure(self.at_most)}", self.value <= self.at_most
        else:
            target, is_met = "", None
        verdict = {True: "met", False: "MISSED", None: ""}[is_met]
        return [self.job, f"{figure(self.value)} {self.unit}", target, verdict, self.baseline]


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def earlier_figure(today, at_first):
    return f"; 0.2.0: {figure(today)}, and {figure(at_first)} when the targets were set"


def memory(run, at_most=None):
    return Line("… peak memory", run.megabytes, "MB", at_most=at_most)


def require(what, found, expected):
    if found != expected:
        raise BenchmarkError(f"wrong {what}: {found}, not {expected}")


def timed(*command, variables=None):
    """Wall time from the start of the process to its end, and its peak resident memory."""
    words = list(map(str, command))
    with tempfile.NamedTemporaryFile("r") as report:
        watched = [sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py"), report.name, *words]
        done = subprocess.run(watched, capture_output=True, text=True, cwd=CACHE, env=ENVIRONMENT | (variables or {}))
        if done.returncode:
            raise BenchmarkError(f"`{' '.join(words)}` ended with {done.returncode}: {done.stderr[-2000:]}")
        seconds, peak_bytes = map(float, report.read().split())
        return Run(seconds, peak_bytes / 1e6, done.stdout)


def baseline(name, *arguments, variables=None):
    return timed(sys.executable, "-P", Path(__file__).with_name("baselines.py"), name, *arguments, variables=variables)


class Bench:
    """What one benchmark works with: a scale, and a folder that is removed after it."""

    def __init__(self, scale, scratch, variables=None):
        self.scale, self.scratch, self.variables = scale, scratch, variables or {}
        self.db = scratch / "db"

    def scaled(self, count):
        return max(10, round(count * self.scale))

    def sidx(self, *arguments, variables=None):
        return timed(SIDX, "--db", self.db, *arguments, variables=self.variables | (variables or {}))

    def apart(self, name, variables=None):
        """A bench with a database of its own."""
        (scratch := self.scratch / name).mkdir()
        return Bench(self.scale, scratch, variables)

    def on_earlier_release(self):
        """The same bench with the code of 0.2.0, or None in a copy without git's history.

        It shows how slow the host is today. zstd and a plain copy do not, since they load the machine differently.
        """
        folders = ["core", "decoders", "plugins", "templates"]
        command = ["git", "archive", EARLIER_RELEASE, *folders]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
        if archive.returncode:
            return None
        code = cached(f"code-{EARLIER_RELEASE}", lambda path: _unpack(archive.stdout, path))
        return self.apart(EARLIER_RELEASE, {"PYTHONPATH": os.pathsep.join(str(code / each) for each in folders)})

    def rows(self, sql):
        lines = self.sidx("query", sql, "--format", "jsonl").output.splitlines()
        return [tuple(json.loads(line).values()) for line in lines]

    def count(self, table):
        return int(self.rows(f"SELECT count() FROM {table}")[0][0])

    def ingest_afresh(self, *arguments, variables=None):
        shutil.rmtree(self.db, ignore_errors=True)
        return self.sidx("ingest", *arguments, variables=variables)


def _unpack(archive, folder):
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def cached(name, make):
    path = CACHE / re.sub(r"[^\w.]+", "-", name)
    if not path.exists():
        print(f"making {path.name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            make(Path(folder) / "unfinished")
            (Path(folder) / "unfinished").rename(path)
    return path


def _lake(mode, files, **options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value]
    command = [sys.executable, SHARED / "tools" / "make_lake.py", mode]
    name = " ".join([mode, *(file.stem for file in files), *flags])
    return cached(name, lambda path: timed(*command, path, *files, *flags))


def replayed_lake(ledgers):
    """Real pubnet ledgers, renumbered and repeated."""
    return _lake("replay", [], ledgers=ledgers, first=FIRST_LEDGER)


def synthetic_lake(protocol, events, only=None, first=FIRST_LEDGER, per_ledger=None):
    """Ledgers full of one protocol's sample events, with fresh amounts and accounts."""
    return _lake("events", [EVENTS / f"{protocol}.jsonl"], events=events, only=only, first=first, per_ledger=per_ledger)


def truth(lake):
    """For each event name, the count and the sum of the first amount."""
    return {
        name: (each["count"], int(each["sum"])) for name, each in json.loads((lake / "truth.json").read_text()).items()
    }


def event_count(lake):
    return sum(count for count, _ in truth(lake).values())


def ledger_files(lake):
    """Oldest first."""
    return sorted(lake.rglob("*.xdr.zst"), reverse=True)
