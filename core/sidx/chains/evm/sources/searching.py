"""Some contracts' logs without their blocks, through eth_getLogs, in ranges as long as the node allows."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from time import monotonic

import msgspec
from more_itertools import chunked

from sidx.chains.evm.datasets import logs
from sidx.chains.evm.parsing import MalformedError, Parser
from sidx.chains.evm.replies import BLOCK, RECEIPTS
from sidx.chains.evm.sources.blocks import HEADER, BlockSource, Stamp, stamp_of
from sidx.errors import SourceUnavailableError
from sidx.lake.batches import Batch, insert_stamped
from sidx.ranges.spans import LAST_LEDGER, Span
from sidx.sources.base import LedgerGoneError
from sidx.sources.rpc_client import Call, NoMethodError, RefusedError, RpcClient
from sidx.store import Store

FIRST_RANGE = 2000
_MOST_ADDRESSES = 1000
"""Geth's limit for one filter."""
_LONGEST_RANGE = 1_000_000
_ENOUGH_BYTES, _ENOUGH_SECONDS = 4 << 20, 5
_ROUND_COUNTS = (1000, 10_000, 20_000, 50_000, 100_000)
"""A provider may cut its reply at one of these, and say nothing."""
_RANGES_BEFORE_GROWTH = 20
_TOO_MUCH = re.compile(r"range|limit|exceed|too (many|large|wide|big)|more than|time(d )?out|prun", re.IGNORECASE)


class _Log(msgspec.Struct, rename="camel"):
    block_number: str
    block_hash: str
    block_timestamp: str | int | None = None
    removed: bool = False


@dataclass(frozen=True)
class FoundLogs(Batch):
    name: str
    """That of the source."""
    blocks: Mapping[int, Mapping[str, bytes]]
    """Each is in the shape of a block's replies, with one receipt for all its logs."""
    headers = ()

    def store(self, db: Store, storage: str, attempt: int, numbers: Mapping[str, Sequence[int]]) -> dict[int, int]:
        if not self.blocks:
            return {}
        try:
            rows = Parser(db, [logs.TABLE], ()).parse(self.blocks.items()).tables[logs.TABLE.storage]
        except MalformedError as error:
            raise SourceUnavailableError(f"{self.name}: in a reply to eth_getLogs, {error}") from None
        insert_stamped(db, storage, rows, attempt)
        return Counter(rows["ledger"].to_pylist())


class Search:
    def __init__(
        self,
        node: BlockSource,
        client: RpcClient,
        require_receipts: Callable[[int], None],
        contracts: Collection[str],
        topics: Collection[bytes],
    ) -> None:
        self._node, self._client, self._probe = node, client, require_receipts
        self._probed, self._gone = LAST_LEDGER, LedgerGoneError("", 0)
        by_topic = {"topics": [sorted(f"0x{topic.hex()}" for topic in topics)]} if topics else {}
        groups = chunked(sorted(contracts), _MOST_ADDRESSES)
        self._filters = [{"address": group, **by_topic} for group in groups] if contracts else [{**by_topic}]

    def downwards(self, span: Span) -> Iterator[tuple[Span, FoundLogs]]:
        last, length, since_refusal = span.last, FIRST_RANGE, _RANGES_BEFORE_GROWTH
        while last >= span.first:
            part, started = Span(max(span.first, last - length + 1), last), monotonic()
            try:
                self._require_receipts(part.first, span.first)
                found = self._surely(part)
            except (RefusedError, LedgerGoneError) as error:
                if part.count == 1 or isinstance(error, NoMethodError):
                    raise
                length, since_refusal = part.count // 2, 0
                continue
            size = sum(len(replies[RECEIPTS]) for replies in found.values())
            effort = max(size / _ENOUGH_BYTES, (monotonic() - started) / _ENOUGH_SECONDS)
            yield part, FoundLogs(self._node.name, found)
            last, since_refusal = part.first - 1, since_refusal + 1
            if effort > 2:
                length = max(length // 2, 1)
            elif effort < 1 and since_refusal >= _RANGES_BEFORE_GROWTH:
                length = min(2 * length, _LONGEST_RANGE)

    def _require_receipts(self, first: int, lowest: int) -> None:
        """A node may keep blocks whose logs it has pruned, and find none in them. One probe serves many ranges."""
        if first < self._probed:
            self._probed = max(first - _LONGEST_RANGE // 10, lowest)
            try:
                self._probe(max(self._probed, 1))
            except LedgerGoneError as gone:
                self._probed, self._gone = 0, gone
        if first < self._gone.oldest:
            raise self._gone

    def _surely(self, span: Span) -> dict[int, dict[str, bytes]]:
        for _ in chain([True], self._node.second_chances()):
            try:
                return self._blocks(span)
            except ValueError as error:
                fault = str(error)
        raise self._node.lasting_fault(f"{self._node.name}: the logs of blocks {span}: {fault}")

    def _blocks(self, span: Span) -> dict[int, dict[str, bytes]]:
        """A reply that cannot be trusted is a ValueError."""
        found: dict[int, list[msgspec.Raw]] = defaultdict(list)
        known: dict[int, _Log] = {}
        for raw in chain.from_iterable(self._logs(span, each) for each in self._filters):
            log = msgspec.json.decode(raw, type=_Log)
            if (number := int(log.block_number, 16)) not in span or log.removed:
                raise ValueError(f"eth_getLogs gives a log that is removed, or of block {number}")
            if known.setdefault(number, log).block_hash != log.block_hash:
                raise ValueError(f"eth_getLogs gives logs of two blocks {number}")
            found[number].append(raw)
        times = self._times(known)
        return {number: _replies(number, known[number], times[number], found[number]) for number in sorted(found)}

    def _logs(self, span: Span, wanted: Mapping[str, object]) -> list[msgspec.Raw]:
        """A node says nothing of the blocks that it lacks. One batch reaches one node, so it asks for those too."""
        ends = sorted({min(max(span.first, 1), span.last), span.last})
        query = {"fromBlock": hex(span.first), "toBlock": hex(span.last), **wanted}
        calls: list[Call] = [*((HEADER.name, [hex(end), *HEADER.params]) for end in ends), ("eth_getLogs", [query])]
        *headers, result = self._client.results(calls, _TOO_MUCH.search)
        for end, header in zip(ends, headers, strict=True):
            if isinstance(header, RefusedError) or bytes(header) == b"null":
                self._node.ask(HEADER, [end])  # It tells a pruned block.
                raise ValueError(f"the node does not have block {end}")
        if isinstance(result, RefusedError):
            raise result
        found = msgspec.json.decode(result, type=list[msgspec.Raw])
        if len(found) in _ROUND_COUNTS and span.count > 1:
            raise RefusedError("the reply may have been cut")
        return found

    def _times(self, known: Mapping[int, _Log]) -> dict[int, int]:
        times = {
            number: log.block_timestamp for number, log in known.items() if log.block_timestamp not in (None, "0x0")
        }
        lacking = [number for number in known if number not in times]
        for number, stamp in zip(lacking, map(stamp_of, self._node.ask(HEADER, lacking)), strict=True):
            if not isinstance(stamp, Stamp) or f"0x{stamp.hash.hex()}" != known[number].block_hash:
                raise ValueError(f"the node no longer has the block {number} that its logs name")
            times[number] = stamp.time
        return {number: time if isinstance(time, int) else int(str(time), 16) for number, time in times.items()}


def _replies(number: int, log: _Log, time: int, found: Sequence[msgspec.Raw]) -> dict[str, bytes]:
    header = {"number": hex(number), "timestamp": hex(time), "hash": log.block_hash, "parentHash": log.block_hash}
    return {
        BLOCK: msgspec.json.encode(header | {"gasUsed": "0x0"}),
        RECEIPTS: msgspec.json.encode([{"logs": found, "gasUsed": "0x0"}]),
    }
