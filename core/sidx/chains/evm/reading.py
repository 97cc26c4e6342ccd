"""Turns a source's replies into batches of the lake's rows. A block that is not proven complete is asked for again."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import cast

from sidx.chain import LEDGERS
from sidx.chains.evm.parsing import MalformedError, Parser, Tables
from sidx.chains.evm.proofs import HASH, PROOFS, Proof, has_true_hash
from sidx.chains.evm.replies import BLOCK, BlockTable, Json
from sidx.chains.evm.sources.blocks import Block, BlockSource
from sidx.database.engine import CORES
from sidx.errors import SourceError
from sidx.lake.batches import ArrowBatch, Header, Reader
from sidx.lake.bounds import Timeline
from sidx.ranges import Span, Spans
from sidx.sources.base import FROM_THE_FIRST, LedgerSource
from sidx.store import Store

REPLY_BYTES = (512 << 20) // min(max(CORES, 2), 8)
"""The replies of one thread's batch. It is stored before the thread reads on, so a slow database slows the reader."""
SENT_REPLY_BYTES = 48 << 20
"""The same for a server, which is sent them in one piece."""
_LINK = ["ledger", "hash_bytes", "previous_hash_bytes"]


@dataclass
class _Pass:
    """Replies on their way into one statement. None is held, so a block with a fault ends the pass."""

    skipped_proofs: frozenset[str]
    fault: str = ""
    error: SourceError | None = None

    def through(self, blocks: Iterator[Block], room: int) -> Iterator[tuple[int, dict[str, Json]]]:
        try:
            while room > 0 and (block := next(blocks, None)):
                self.fault = block.fault or self.fault_among([] if has_true_hash(block.replies[BLOCK]) else [HASH])
                if self.fault:
                    return
                room -= block.size
                yield block.number, block.replies
        except SourceError as error:
            self.error = error

    def fault_among(self, failed: list[Proof]) -> str:
        for proof in failed:
            if proof.name not in self.skipped_proofs:
                return (
                    f"{proof.failure}. Try again, or use another node. "
                    f'Only if that is usual on this chain, add "{proof.name}" to the setting skip_proofs'
                )
        return ""


class BlockReader(Reader):
    def __init__(self, db: Store, datasets: frozenset[str]) -> None:
        self._parser = Parser(db, cast("list[BlockTable]", db.chain.tables_of(datasets)), PROOFS)
        self._room = SENT_REPLY_BYTES if db.engine.is_shared else REPLY_BYTES

    def read(self, source: LedgerSource, spans: Spans, on_read: Callable[[int], None]) -> Iterator[ArrowBatch]:
        """After a fault it takes one block and then ever more, which also finds a malformed one among many."""
        of_blocks, unseen = _of_blocks(source), spans.first

        def blocks_in(wanted: Iterable[Span]) -> Iterator[Block]:
            nonlocal unseen
            for block in (block for span in wanted for block in of_blocks.blocks(span, self._parser.replies)):
                on_read(int(block.number >= unseen))
                unseen = max(unseen, block.number + 1)
                yield block

        blocks, most, chances = blocks_in(spans), spans.count, of_blocks.second_chances()
        while spans:
            headers, tables, done = self._sound_prefix(of_blocks, islice(blocks, most))
            if headers:
                yield ArrowBatch(headers, tables)
                # Its memory serves the next batch, though the writer still names this one.
                tables.clear()
                spans &= Spans.between(headers[-1].ledger + 1)
                chances = of_blocks.second_chances()
            if done.fault:
                if most == 1 and not next(chances, False):
                    raise of_blocks.lasting_fault(f"{source.name}: block {spans.first}: {done.fault}")
                blocks = blocks_in([Span(spans.first, spans.first), *(spans & Spans.between(spans.first + 1))])
            elif done.error:
                raise done.error
            most = 1 if done.fault else min(4 * most, spans.count)

    def _sound_prefix(self, source: BlockSource, blocks: Iterator[Block]) -> tuple[list[Header], Tables, _Pass]:
        """The blocks before the first that has a fault. There are none if any is malformed."""
        done = _Pass(source.skipped_proofs)
        try:
            tables, failed = self._parser.parse(done.through(blocks, self._room))
        except MalformedError as error:
            tables, failed, done.fault = {}, [], str(error)
        sound = next((place for place, proofs in enumerate(failed) if done.fault_among(proofs)), len(failed))
        if sound < len(failed):
            done.fault = done.fault_among(failed[sound])
        links = tables[LEDGERS].slice(0, sound).select(_LINK).to_pydict().values() if sound else ()
        headers = [Header(n, own, parent, source.name, frozenset()) for n, own, parent in zip(*links, strict=True)]
        return headers, tables, done


def timeline(db: Store, source: LedgerSource) -> Timeline:
    return Timeline(source.available(FROM_THE_FIRST), cache(_of_blocks(source).time_of))


def _of_blocks(source: LedgerSource) -> BlockSource:
    if not isinstance(source, BlockSource):
        raise SourceError(f"{source.name} has no EVM blocks")
    return source
