"""`sidx plugin check`: what is wrong with a plugin's parsers, its fixtures, and its fit to the lake."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from sidx.authoring.checking.coverage import Coverage, measure_coverage
from sidx.authoring.checking.lake import LakeFindings, check_lake
from sidx.authoring.checking.overlaps import Overlap, find_overlaps
from sidx.authoring.matching import Matcher
from sidx.lake.state import Lake
from sidx.language.protocol import Protocol
from sidx.store import Store


@dataclass(frozen=True)
class Check:
    plugin: str
    overlaps: list[Overlap]
    coverage: Coverage
    lake: LakeFindings | None
    """None where there is no lake of the plugin's chain, or an empty one."""
    other_network: str | None = None
    """That of the database, if it is of another chain."""

    @property
    def problems(self) -> int:
        """What strangers emit is none, and neither is an event that fills a table of items beside its own."""
        lake = self.lake
        in_lake = len(lake.misses) + len(lake.hashes) + len(lake.failures) + len(lake.idle) if lake else 0
        return sum(overlap.is_fault for overlap in self.overlaps) + len(self.coverage.uncovered) + in_lake


def check(protocol: Protocol, db: Store | None) -> Check:
    with ThreadPoolExecutor(1) as pool:
        coverage = pool.submit(measure_coverage, protocol)
        other = db.passphrase if db and not protocol.language.has_network(db.passphrase) else None
        lake = check_lake(Matcher(db, protocol)) if db and not other and not Lake.read(db).is_empty else None
        return Check(protocol.name, find_overlaps(protocol), coverage.result(), lake, other)
