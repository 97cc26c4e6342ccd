"""What nodes and recordings have in common: which methods give a block's replies, and which stand in for those."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from sidx.chains.evm.proofs import skipped_on
from sidx.chains.evm.replies import BLOCK, DIFFS, RECEIPTS, REPLIES, TRACES, Json
from sidx.chains.evm.sources import tracers
from sidx.errors import SourceError
from sidx.ranges.spans import Span
from sidx.sources.base import LedgerSource, SourceOptions


class Method(NamedTuple):
    name: str
    params: tuple[Any, ...] = ()
    """Those after the block's number or the transaction's hash."""
    tracer: str = ""

    def __str__(self) -> str:
        return ".".join(filter(None, (self.name, self.tracer)))


def _traced(tracer: str, **more: object) -> Method:
    return Method("debug_traceBlockByNumber", ({"tracer": tracer, **more},), tracer)


HEADER = Method("eth_getBlockByNumber", (False,))
BLOCK_RECEIPTS, RECEIPT = Method("eth_getBlockReceipts"), Method("eth_getTransactionReceipt")
CALL_FRAMES, STATES = _traced("callTracer"), _traced("prestateTracer", tracerConfig={"diffMode": True})
METHODS = {
    BLOCK: (Method("eth_getBlockByNumber", (True,)),),
    RECEIPTS: (BLOCK_RECEIPTS, RECEIPT),
    TRACES: (Method("trace_block"), CALL_FRAMES),
    DIFFS: (Method("trace_replayBlockTransactions", (["stateDiff"],)), STATES),
}
"""For each reply, the best first."""


class Block(NamedTuple):
    number: int
    replies: dict[str, Json]
    """Each is valid JSON, in the shape that the best method gives."""
    fault: str = ""
    """Why it has not all that was asked for."""

    @property
    def size(self) -> int:
        return sum(map(len, self.replies.values()))


class Stamp(NamedTuple):
    """Of a block."""

    number: int
    hash: bytes
    time: int


class _Header(msgspec.Struct):
    number: str
    hash: str
    timestamp: str


def stamp_of(block: Json | str) -> Stamp | str:
    """Or else why there is none."""
    if isinstance(block, str):
        return block
    try:
        header = msgspec.json.decode(block, type=_Header)
        return Stamp(int(header.number, 16), bytes.fromhex(header.hash[2:]), int(header.timestamp, 16))
    except ValueError as error:
        return f"its header is malformed: {error}"


class MethodMissingError(SourceError):
    """The source does not have a method."""


class BlockSource(LedgerSource):
    def __init__(self, network: str, options: SourceOptions) -> None:
        self.skipped_proofs = skipped_on(network) | options.skip_proofs
        tracers.allow_deepest_calls()

    @abstractmethod
    def ask(self, method: Method, keys: Sequence[int] | Sequence[str]) -> list[Json | str]:
        """The result for each block or transaction, as valid JSON. Where the source has none, text that says so."""

    @abstractmethod
    def time_of(self, number: int) -> int:
        """In seconds since the epoch."""

    @abstractmethod
    def require(self, reply: str) -> None:
        """Raise if it cannot give this reply for the blocks after the first."""

    def blocks(self, span: Span, replies: Collection[str]) -> Iterator[Block]:
        """Every block of the span in order, with these of its replies."""
        for number in range(span.first, span.last + 1):
            yield from self.page([number], replies)

    def second_chances(self) -> Iterator[bool]:
        """Gives a turn whenever it is worth asking again for a block that had a fault."""
        return iter(())

    def lasting_fault(self, message: str) -> SourceError:
        return SourceError(message)

    def page(self, numbers: Sequence[int], replies: Collection[str]) -> list[Block]:
        blocks = {number: Block(number, {}) for number in numbers}
        for reply in [each for each in REPLIES if each in replies]:
            # The first block runs nothing, and nodes refuse to trace it. Once it is stored, later jobs keep to its
            # datasets, so the source must be able to give them.
            if reply != BLOCK and 0 in blocks:
                self.require(reply)
                blocks[0].replies[reply] = b"[]"
            due = [block for block in blocks.values() if not block.fault and reply not in block.replies]
            for block, result in zip(due, self._results(reply, due) if due else (), strict=True):
                if isinstance(result, str):
                    blocks[block.number] = block._replace(fault=result)
                else:
                    block.replies[reply] = result
        return list(blocks.values())

    def _results(self, reply: str, blocks: Sequence[Block]) -> list[Json | str]:
        """For each block its reply, or else its fault."""
        lacks = []
        for method in METHODS[reply]:
            try:
                if method == RECEIPT:
                    return [self._receipts_one_by_one(block) for block in blocks]
                results = self.ask(method, [block.number for block in blocks])
            except MethodMissingError as lack:
                lacks.append(str(lack))
            else:
                return [self._in_shape(method, *pair) for pair in zip(blocks, results, strict=True)]
        causes = "; ".join(filter(None, lacks))
        advice = "" if reply == BLOCK else ". Use a source that has them, or leave out what needs them with --datasets"
        raise SourceError(f"{self.name} cannot give the {reply} of block {blocks[0].number}: {causes}{advice}")

    def _receipts_one_by_one(self, block: Block) -> Json | str:
        try:
            hashes = tracers.outline(block.replies[BLOCK]).hashes
        except msgspec.ValidationError as error:
            return f"its reply is malformed: {error}"
        results = self.ask(RECEIPT, hashes)
        receipts = b",".join(result for result in results if not isinstance(result, str))
        return next((result for result in results if isinstance(result, str)), b"[%s]" % receipts)

    def _in_shape(self, method: Method, block: Block, result: Json | str) -> Json | str:
        if isinstance(result, str) or not method.tracer:
            return result
        try:
            outline = tracers.outline(block.replies[BLOCK])
            if method == CALL_FRAMES:
                return tracers.traces_of_frames(result, outline)
            return tracers.diffs_of_states(result, outline, partial(self._traces_of, block))
        except tracers.HiddenChangesError as error:
            return str(error)
        except ValueError as error:
            return f"the reply to {method} is malformed: {error}"

    def _traces_of(self, block: Block) -> Json:
        traces = block.replies.get(TRACES) or self._results(TRACES, [block])[0]
        if isinstance(traces, str):
            raise tracers.HiddenChangesError(traces)
        return traces
