"""Which WASM a contract ran at each position, as far as the lake can prove it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import NamedTuple, TypeVar

from sidx.database import Database, quote_all
from sidx.positions import TOID, toid_of
from sidx.ranges import Ownership, Span
from sidx_decoders import strkey
from sidx_decoders.sql.render import expression

Value = TypeVar("Value")
History = list[tuple[int, str | None]]
"""(The first TOID from which it holds, the hash in hex or None where unknown), ascending."""

Subject = tuple[str, bytes | None]
"""A contract's own instance (no tag), or one of the tags under which it publishes code for others."""

_WASM = bytes.fromhex("00000000")
_CONTRACT_REFERENCE = bytes.fromhex("0000000200000001")
_END_OF_TIME = 1 << 64


class _Sighting(NamedTuple):
    run: int
    toid: int
    before: bytes
    after: bytes


def wasm_history(db: Database, lake: Ownership, contracts: Iterable[str]) -> dict[str, History]:
    """A sighting holds forwards and backwards through unbroken complete ledgers, and never across a gap."""
    own = {contract: steps for (contract, _), steps in _executables(db, lake, contracts, tagged=False).items()}
    references = {_referenced(executable) for steps in own.values() for _, executable in steps}
    tags = _executables(db, lake, {subject[0] for subject in references if subject}, tagged=True)
    return {contract: _changes(_resolve(steps, tags)) for contract, steps in own.items()}


def contracts_running(db: Database, lake: Ownership, hashes: Iterable[str]) -> set[str]:
    """The contracts that ran one of these at some time."""
    wanted = set(hashes)
    if not wanted:
        return set()
    executables = quote_all(_WASM.hex() + each for each in wanted)
    rows = db.rows(
        f"SELECT contract_id, max(lower(hex(held)) IN {executables}) AS runs_it "
        "FROM _contract_versions ARRAY JOIN [previous_executable, executable] AS held "
        f"WHERE tag IS NULL AND {lake.sql_filter()} GROUP BY contract_id "
        f"HAVING runs_it OR max(startsWith(held, unhex('{_CONTRACT_REFERENCE.hex()}')))"
    )
    followers = wasm_history(db, lake, [contract for contract, runs_it in rows if not runs_it])
    following = {contract for contract, history in followers.items() if any(held in wanted for _, held in history)}
    return {contract for contract, runs_it in rows if runs_it} | following


def _executables(
    db: Database, lake: Ownership, contracts: Iterable[str], tagged: bool
) -> dict[Subject, list[tuple[int, bytes]]]:
    """The steps of each subject's raw executable, which is empty where unknown."""
    runs = {span.first: span for span in lake.complete}
    chosen = sorted(contracts)
    if not runs or not chosen:
        return {}
    rows = db.rows(
        f"SELECT contract_id, tag, roundDown(ledger, {list(runs)}) AS run, "
        f"min({expression(TOID)} AS toid) AS since, "
        "previous_executable, executable FROM _contract_versions "
        f"WHERE contract_id IN {quote_all(chosen)} AND isNotNull(tag) = {int(tagged)} AND {lake.sql_filter()} "
        "GROUP BY contract_id, tag, run, previous_executable, executable, "
        "if(previous_executable = executable, 0, toid) ORDER BY since",
        binary=True,
    )
    sightings: dict[Subject, list[_Sighting]] = defaultdict(list)
    for contract, tag, *sighting in rows:
        sightings[contract.decode(), tag].append(_Sighting(*sighting))
    return {subject: _changes(_steps(seen, runs, lake.spans.last)) for subject, seen in sightings.items()}


def _steps(sightings: list[_Sighting], runs: dict[int, Span], last_ledger: int) -> Iterator[tuple[int, bytes]]:
    for start, group in groupby(sightings, key=lambda sighting: sighting.run):
        in_run = list(group)
        yield toid_of(start), in_run[0].before
        for sighting in in_run:
            # An upgrade's own operation finishes on the old code. A constructor already runs on the new.
            is_upgrade = sighting.before not in (b"", sighting.after)
            yield sighting.toid + is_upgrade, sighting.after
        if runs[start].last < last_ledger:
            yield toid_of(runs[start].last + 1), b""


def _resolve(
    steps: list[tuple[int, bytes]], tags: dict[Subject, list[tuple[int, bytes]]]
) -> Iterator[tuple[int, str | None]]:
    """While a contract refers to another's tag, it runs whatever that tag names."""
    for (start, executable), (end, _) in pairwise([*steps, (_END_OF_TIME, b"")]):
        yield start, _hash(executable)
        if subject := _referenced(executable):
            yield from ((max(since, start), _hash(named)) for since, named in tags.get(subject, []) if since < end)


def _changes(steps: Iterable[tuple[int, Value]]) -> list[tuple[int, Value]]:
    """Keeps the last step at each position, and only the steps that change something. Unknown comes first unsaid."""
    kept: list[tuple[int, Value]] = []
    for since, value in dict(steps).items():
        is_change = value != kept[-1][1] if kept else bool(value)
        if is_change:
            kept.append((since, value))
    return kept


def _hash(executable: bytes) -> str | None:
    return executable.removeprefix(_WASM).hex() if executable.startswith(_WASM) else None


def _referenced(executable: bytes) -> Subject | None:
    """The owner and tag of a CAP-85 external reference."""
    if not executable.startswith(_CONTRACT_REFERENCE):
        return None
    reference = executable.removeprefix(_CONTRACT_REFERENCE)
    owner, size, tag = reference[:32], reference[32:36], reference[36:]
    return strkey.encode_contract(owner), tag[: int.from_bytes(size)]
