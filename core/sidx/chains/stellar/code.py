"""Which WASM a contract ran at each position, as far as the lake can prove it."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, pairwise
from typing import NamedTuple

from sidx.chain import CodeHistory
from sidx.chains.stellar.datasets import calls, events, versions
from sidx.database import quote, quote_all
from sidx.lake.coverage import Coverage
from sidx.lake.state import Lake
from sidx.ranges import Span, Spans, changes_in
from sidx.ranges.positions import TOID, ledger_of, toid_of
from sidx.store import Store
from sidx.store.tables import base_name
from sidx_decoders.sql.render import expression
from sidx_decoders.stellar import strkey

UNSEEN = "unseen"
"""In the place of a hash, for code that may have run and that the ledger does not name."""

Subject = tuple[str, bytes | None]
"""A contract's own instance (no tag), or one of the tags under which it publishes code for others."""

CALLS, EVENTS, VERSIONS = (each.TABLE.storage for each in (calls, events, versions))

WASM = bytes.fromhex("00000000")
_CONTRACT_REFERENCE = bytes.fromhex("0000000200000001")
_PAIR = bytes.fromhex("00000010 00000001 00000002")
_WASM_TOPIC = _PAIR + b"\0\0\0\x0f\0\0\0\x04Wasm" + bytes.fromhex("0000000d 00000020")
_REFERENCE_TOPIC = (
    _PAIR + b"\0\0\0\x0f\0\0\0\x0bExternalRef\0" + bytes.fromhex("00000011 00000001 00000002")
) + b"\0\0\0\x0f\0\0\0\x05owner\0\0\0\0\0\0\x12\0\0\0\x01"
_BEFORE_TAG = len(b"\0\0\0\x0f\0\0\0\x03tag\0\0\0\0\x0e")
_MOST_NAMED = 10_000
_END_OF_TIME = 1 << 64
_TOID = expression(TOID)


class _Sighting(NamedTuple):
    """What one operation shows of an executable. `before` is empty if the operation created it."""

    toid: int
    before: bytes
    after: bytes
    upgrades: tuple[tuple[int, bytes, bytes], ...] = ()
    """The event index, old and new executable of each `executable_update`."""
    checkpoint: int = 0
    """If a snapshot shows it and not an operation, that snapshot's ledger. Nothing changed it until that had closed."""

    @property
    def first(self) -> bytes:
        """What the operation's first call ran. A contract may be created and upgraded in one operation."""
        return self.upgrades[0][1] if self.upgrades else self.before or self.after


_Steps = list[tuple[int, bytes]]
"""A raw executable from each TOID on. It is empty where unknown."""


def wasm_history(db: Store, lake: Lake, contracts: Iterable[str]) -> dict[str, list[tuple[int, str | None]]]:
    """For each contract, the hash with which operations start from each TOID on, or None where it is unknown."""
    return {
        contract: changes_in(
            (toid, min(hashes - {UNSEEN}, default=None)) for (toid, place), hashes in steps if not place
        )
        for contract, steps in code_history(db, lake, contracts).items()
    }


def code_history(db: Store, lake: Lake, contracts: Iterable[str]) -> dict[str, CodeHistory]:
    """What each contract may have run at each position.

    A sighting holds forwards and backwards through unbroken complete ledgers, and never across a gap. A call that is
    under way finishes on the old code and later calls run the new, so after an upgrade the rest of its operation may be
    the work of either. A snapshot bridges the gaps between an instance's last change and the checkpoint.
    """
    lake = lake.with_kept()
    own = {contract: seen for (contract, _), seen in _sightings(db, lake, contracts, tagged=False).items()}
    referenced = {
        subject
        for seen in own.values()
        for each in seen
        for executable in (each.before, each.after, each.first, *(new for *_, new in each.upgrades))
        if (subject := _referenced(executable))
    }
    tags = _Tags(_sightings(db, lake, {owner for owner, _ in referenced}, tagged=True), lake)
    covered = Coverage(db, lake).by_contract(own)
    codes = {contract: _Code(seen, _steps(seen, lake, covered[contract]), tags) for contract, seen in own.items()}
    called = _top_level_calls(db, lake, {contract: code.doubts for contract, code in codes.items() if code.doubts})
    return {contract: code.history(called.get(contract, set())) for contract, code in codes.items()}


def contracts_running(db: Store, lake: Lake, hashes: Iterable[str]) -> set[str]:
    """The contracts that ran one of these at some time."""
    wanted = set(hashes)
    if not wanted:
        return set()
    executables = quote_all(WASM + bytes.fromhex(each) for each in wanted)
    held = "contract_id, arrayJoin([previous_executable, executable]) AS held"
    seen = [lake.with_kept().select(VERSIONS, held, "tag IS NULL"), *_in_snapshot(lake, held, "tag IS NULL")]
    rows = db.rows(
        f"SELECT contract_id, max(held IN {executables}) AS runs_it "
        f"FROM ({' UNION ALL '.join(seen)}) GROUP BY contract_id "
        f"HAVING runs_it OR max(startsWith(held, {quote(_CONTRACT_REFERENCE)}))"
    )
    followers = wasm_history(db, lake, [contract for contract, runs_it in rows if not runs_it])
    following = {contract for contract, history in followers.items() if any(held in wanted for _, held in history)}
    return {contract for contract, runs_it in rows if runs_it} | following


def births(db: Store, lake: Lake, contracts: Iterable[str]) -> dict[str, int]:
    """The ledger that made each contract, where the lake shows that. No instance can be removed and made again."""
    is_made = f"contract_id IN {quote_all(sorted(contracts))} AND tag IS NULL AND previous_executable = ''"
    made = lake.with_kept().select(VERSIONS, "contract_id, ledger", is_made)
    return dict(db.rows(f"SELECT contract_id, min(ledger) FROM ({made}) GROUP BY contract_id"))


def news_sql(lake: Lake) -> str:
    """A query for what the lake shows of code. It reads events too: only they show an upgrade undone at once."""
    sighted = lake.select(VERSIONS, "contract_id, wasm_hash, isNotNull(tag), previous_executable != executable")
    upgraded = lake.select(EVENTS, "contract_id, NULL, 0, 1", events.IS_UPGRADE)
    return f"SELECT DISTINCT * FROM ({sighted} UNION ALL {upgraded})"


class _Tags:
    """The code that contracts publish for others to run (CAP-85)."""

    def __init__(self, sightings: Mapping[Subject, list[_Sighting]], lake: Lake) -> None:
        self.steps = defaultdict(
            list, {subject: _steps(seen, lake, lake.readable.complete) for subject, seen in sightings.items()}
        )
        self.writes = defaultdict(
            list, {subject: [each.toid for each in seen if not each.checkpoint] for subject, seen in sightings.items()}
        )

    def hash_of(self, executable: bytes, toid: int) -> str | None:
        if subject := _referenced(executable):
            steps = self.steps[subject]
            executable = steps[at - 1][1] if (at := bisect_right(steps, toid, key=lambda step: step[0])) else b""
        return executable.removeprefix(WASM).hex() if executable.startswith(WASM) else None


class _Code:
    """The history of one contract."""

    def __init__(self, sightings: list[_Sighting], steps: _Steps, tags: _Tags) -> None:
        self._tags = tags
        self._changes = {each.toid: each for each in sightings if each.upgrades or each.before != each.after}
        self._starts: dict[int, frozenset[str]] = {}
        self.doubts: dict[int, tuple[int, frozenset[str]]] = {}
        """By operation, the place from which other code than its first may have run, and that code."""
        for (start, executable), (end, _) in pairwise([*steps, (_END_OF_TIME, b"")]):
            self._add_step(executable, start, end)
        for change in self._changes.values():
            self._add_upgrades(change)

    def _add_step(self, executable: bytes, start: int, end: int) -> None:
        subject = _referenced(executable)
        # An upgrade to a tag that the lake has never seen must not pass for code that is merely unknown.
        is_upgrade = subject and (change := self._changes.get(start - 1)) and change.first != executable
        renamed = [since for since, _ in self._tags.steps[subject] if start < since < end] if subject else []
        for toid in (start, *renamed):
            digest = self._tags.hash_of(executable, toid) or (UNSEEN if is_upgrade else None)
            self._starts[toid] = frozenset([digest] if digest else [])
        if subject:
            # No event tells of a tag's change, so it may have named anything in the middle of the operation.
            self.doubts |= {
                toid: (1, frozenset([UNSEEN])) for toid in self._tags.writes[subject] if start <= toid < end
            }

    def _add_upgrades(self, change: _Sighting) -> None:
        later = [new for *_, new in change.upgrades] or [change.after]
        if change.toid not in self.doubts and later != [change.first]:
            hashes = {self._hash_during(executable, change.toid) for executable in (change.first, *later)}
            self.doubts[change.toid] = (change.upgrades[0][0] + 1 if change.upgrades else 1, frozenset(hashes))

    def _hash_during(self, executable: bytes, toid: int) -> str:
        is_rewritten = (subject := _referenced(executable)) and toid in self._tags.writes[subject]
        return UNSEEN if is_rewritten else self._tags.hash_of(executable, toid) or UNSEEN

    def history(self, called: set[int]) -> CodeHistory:
        """Its code by position. Where it took the top-level call, that was all it ran: it cannot be re-entered."""
        steps = {(toid, 0): hashes for toid, hashes in self._starts.items()}
        starts = sorted(self._starts)
        for toid, (place, hashes) in self.doubts.items():
            change = self._changes.get(toid)
            if toid not in called or (change and (len(change.upgrades) > 1 or not change.before)):
                steps[toid, place] = hashes
                steps.setdefault((toid + 1, 0), self._starts[starts[bisect_right(starts, toid) - 1]])
        return changes_in(sorted(steps.items(), key=lambda step: step[0]), frozenset())


def _sightings(db: Store, lake: Lake, contracts: Iterable[str], tagged: bool) -> dict[Subject, list[_Sighting]]:
    """Each subject's changes, every write to a tag, and the first sighting in each run of complete ledgers."""
    if not (lake.readable or lake.base_owners(VERSIONS)) or not (chosen := set(contracts)):
        return {}
    # So many are cheaper to pick from the result than to spell out.
    is_chosen = f"contract_id IN {quote_all(sorted(chosen))}" if len(chosen) <= _MOST_NAMED else "1"
    columns = f"contract_id, tag, ledger, {_TOID} AS toid, previous_executable AS old, executable AS new"
    starts = Coverage(db, lake).run_starts
    changed = "toid" if tagged else "if(old = new, 0, toid)"
    is_subject = f"{is_chosen} AND isNotNull(tag) = {int(tagged)}"
    query = (
        f"SELECT contract_id, tag, min(toid), -1, old, new FROM ({lake.select(VERSIONS, columns, is_subject)}) "
        f"GROUP BY contract_id, tag, roundDown(ledger, {starts}), old, new, {changed}"
    )
    if not tagged:
        upgrade = f"contract_id, NULL, {_TOID}, event_index, topic_1_xdr, topic_2_xdr"
        query += f" UNION ALL {lake.select(EVENTS, upgrade, f'{is_chosen} AND {events.IS_UPGRADE}')}"
    operations: dict[Subject, dict[int, list[tuple[int, bytes, bytes]]]] = defaultdict(lambda: defaultdict(list))
    for contract, tag, toid, *row in db.rows(query, binary=True):
        if contract.decode() in chosen:
            operations[contract.decode(), tag][toid].append(tuple(row))
    found = {
        subject: [_sighting(toid, sorted(rows)) for toid, rows in sorted(by_toid.items())]
        for subject, by_toid in operations.items()
    }
    for subject, sighting in _snapshot_sightings(db, lake, is_subject):
        if subject[0] in chosen:
            insort(found.setdefault(subject, []), sighting)
    return found


def _in_snapshot(lake: Lake, columns: str, condition: str) -> list[str]:
    """A query of the instances and tags at the checkpoint, if there is a snapshot."""
    owners = lake.base_owners(VERSIONS)
    return [f"SELECT {columns} FROM {base_name(VERSIONS)} WHERE {owners.sql_filter()} AND {condition}"] * bool(owners)


def _snapshot_sightings(db: Store, lake: Lake, condition: str) -> Iterator[tuple[Subject, _Sighting]]:
    """Each stands after the ledger of its last change, since the snapshot does not say in which operation that was."""
    for query in _in_snapshot(lake, "contract_id, tag, ledger, executable", condition):
        checkpoint = lake.base_owners(VERSIONS).spans.last
        # All that are older than the lake then have one history, which statements spell out once.
        earliest = min(lake.readable.spans.first, checkpoint + 1) if lake.readable else checkpoint + 1
        for contract, tag, changed, executable in db.rows(query, binary=True):
            toid = toid_of(max(changed + 1, earliest))
            yield (contract.decode(), tag), _Sighting(toid, executable, executable, checkpoint=checkpoint)


def _sighting(toid: int, rows: list[tuple[int, bytes, bytes]]) -> _Sighting:
    """Joins an operation's rows. The instance's own (index -1) show how it was left, and the events each step."""
    upgrades = tuple(
        (index, executable_in_topic(old), executable_in_topic(new)) for index, old, new in rows if index >= 0
    )
    index, before, after = rows[0]
    if upgrades:
        return _Sighting(toid, b"" if index < 0 and not before else upgrades[0][1], upgrades[-1][2], upgrades)
    return _Sighting(toid, before, after)


def _steps(sightings: list[_Sighting], lake: Lake, complete: Spans) -> _Steps:
    """`complete` are the ledgers that would show any change. An upgrade has an event, so `--only` shows those too."""
    last_ledger = lake.readable.spans.last if lake.readable else 0
    return changes_in(_each_step(sightings, complete, last_ledger), b"")


def _each_step(sightings: list[_Sighting], complete: Spans, last_ledger: int) -> Iterator[tuple[int, bytes]]:
    for each in sightings:
        if each.checkpoint >= ledger_of(each.toid):
            complete |= Spans([Span(ledger_of(each.toid), each.checkpoint)])
    for run, group in groupby(sightings, key=lambda sighting: complete.around(ledger_of(sighting.toid))):
        in_run = list(group)
        if run:
            yield toid_of(run.first), in_run[0].before
        for sighting in in_run:
            yield sighting.toid, sighting.first
            yield sighting.toid + 1, sighting.after
            if not run and sighting.checkpoint < last_ledger:  # An event file may lack the next upgrade.
                yield sighting.toid + 2, b""
        if run and run.last < last_ledger:
            # The base of state is decoded with the code at the start of the ledger after its checkpoint.
            yield toid_of(run.last + 1) + any(each.checkpoint == run.last for each in in_run), b""


def _top_level_calls(db: Store, lake: Lake, operations: Mapping[str, Iterable[int]]) -> dict[str, set[int]]:
    called: dict[str, set[int]] = defaultdict(set)
    if ledgers := sorted({ledger_of(toid) for toids in operations.values() for toid in toids}):
        condition = f"contract_id IN {quote_all(operations)} AND ledger IN {ledgers}"
        for contract, toid in db.rows(lake.select(CALLS, f"contract_id, {_TOID}", condition)):
            called[contract].add(toid)
    return called


def executable_in_topic(topic: bytes) -> bytes:
    """The ContractExecutable that a topic of `executable_update` spells. Any other topic names no hash."""
    if topic.startswith(_WASM_TOPIC):
        return WASM + topic.removeprefix(_WASM_TOPIC)
    if topic.startswith(_REFERENCE_TOPIC):
        rest = topic.removeprefix(_REFERENCE_TOPIC)
        return _CONTRACT_REFERENCE + rest[:32] + rest[32 + _BEFORE_TAG :]
    return topic


def _referenced(executable: bytes) -> Subject | None:
    """The owner and tag of a CAP-85 external reference."""
    if not executable.startswith(_CONTRACT_REFERENCE):
        return None
    reference = executable.removeprefix(_CONTRACT_REFERENCE)
    owner, size, tag = reference[:32], reference[32:36], reference[36:]
    return strkey.encode_contract(owner), tag[: int.from_bytes(size)]
