"""Turns a source's replies into batches of the lake's rows. A block that is not proven complete is asked for again."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import cast

from sidx.chain import LEDGERS
from sidx.chains.evm.datasets._reading import BLOCK, BlockTable
from sidx.chains.evm.parsing import MalformedError, Parser
from sidx.chains.evm.proofs import HASH, PROOFS, has_true_hash
from sidx.chains.evm.sources.blocks import Block, BlockSource
from sidx.errors import SourceError
from sidx.lake.batches import ArrowBatch, Header, Reader
from sidx.lake.bounds import Timeline
from sidx.ranges import Span, Spans
from sidx.sources.base import FROM_THE_FIRST, LedgerSource
from sidx.store import Store

FLUSH_BYTES = 64 << 20
"""The replies that one thread holds. Its batch is stored before it reads on, so a slow database slows the reader."""


class BlockReader(Reader):
    def __init__(self, db: Store, datasets: frozenset[str]) -> None:
        self._parser = Parser(db, cast("list[BlockTable]", db.chain.tables_of(datasets)), PROOFS)

    def read(self, source: LedgerSource, spans: Spans, on_read: Callable[[int], None]) -> Iterator[ArrowBatch]:
        of_blocks = _of_blocks(source)
        for blocks in self._gathered(of_blocks, spans, on_read):
            yield from self._batches(of_blocks, blocks)

    def _gathered(self, source: BlockSource, spans: Spans, on_read: Callable[[int], None]) -> Iterator[list[Block]]:
        blocks: list[Block] = []
        size = 0
        try:
            for block in (block for span in spans for block in source.blocks(span, self._parser.replies)):
                blocks.append(block)
                on_read(1)
                if (size := size + block.size) >= FLUSH_BYTES or block.fault:
                    yield blocks
                    blocks.clear()
                    size = 0
        except SourceError:
            yield blocks
            raise
        yield blocks

    def _batches(self, source: BlockSource, blocks: Sequence[Block]) -> Iterator[ArrowBatch]:
        while blocks:
            batch, fault = self._sound_prefix(source, blocks)
            yield batch
            blocks = blocks[len(batch.headers) :]
            if fault:
                yield self._asked_again(source, blocks[0].number, fault)
                blocks = blocks[1:]

    def _asked_again(self, source: BlockSource, number: int, fault: str) -> ArrowBatch:
        for _ in source.second_chances():
            batch, fault = self._sound_prefix(source, list(source.blocks(Span(number, number), self._parser.replies)))
            if not fault:
                return batch
        raise source.lasting_fault(f"{source.name}: block {number}: {fault}")

    def _sound_prefix(self, source: BlockSource, blocks: Sequence[Block]) -> tuple[ArrowBatch, str]:
        """Some of the first blocks, and the fault of the next if one is known."""
        if blocks[0].fault:
            return ArrowBatch([], {}), blocks[0].fault
        blocks = blocks[: next((place for place, block in enumerate(blocks) if block.fault), None)]
        try:
            tables, failed = self._parser.parse({block.number: block.replies for block in blocks})
        except MalformedError as error:
            if len(blocks) == 1:
                return ArrowBatch([], {}), str(error)
            return self._sound_prefix(source, blocks[: len(blocks) // 2])
        links = tables[LEDGERS].select(["ledger", "hash_bytes", "previous_hash_bytes"]).to_pydict().values()
        headers = [Header(*link, source.name, frozenset()) for link in zip(*links, strict=True)]  # type: ignore[call-arg]
        for place, (block, proofs) in enumerate(zip(blocks, failed, strict=True)):
            for proof in proofs if has_true_hash(block.replies[BLOCK]) else [*proofs, HASH]:
                if proof.name not in source.skipped_proofs:
                    advice = f'If that is usual on this chain, add "{proof.name}" to the setting skip_proofs'
                    return ArrowBatch(headers[:place], tables), f"{proof.failure}. {advice}"
        return ArrowBatch(headers, tables), ""


def timeline(db: Store, source: LedgerSource) -> Timeline:
    return Timeline(source.available(FROM_THE_FIRST), cache(_of_blocks(source).time_of))


def _of_blocks(source: LedgerSource) -> BlockSource:
    if not isinstance(source, BlockSource):
        raise SourceError(f"{source.name} has no EVM blocks")
    return source
