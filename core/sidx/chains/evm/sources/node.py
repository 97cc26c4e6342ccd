"""Blocks from a node, through its JSON-RPC."""

import logging
import re
import threading
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from time import monotonic
from typing import Any

from sidx.chains.evm.chain_id import ChainId
from sidx.chains.evm.networks import NAMED
from sidx.chains.evm.replies import BLOCK, DIFFS, TRACES, Json
from sidx.chains.evm.sources.blocks import (
    BLOCK_RECEIPTS,
    HEADER,
    Block,
    BlockSource,
    Method,
    MethodMissingError,
    Stamp,
    stamp_of,
)
from sidx.errors import OTHER_NETWORK, SourceError
from sidx.ranges.spans import Span, Spans
from sidx.sources.base import FROM_THE_FIRST, LedgerGoneError, RetriesSpentError, SourceOptions
from sidx.sources.rhythm import PolledSource
from sidx.sources.rpc_client import NoMethodError, RpcClient

LOCAL_POLL_SECONDS = 0.05
PAGE_BYTES = 32 << 20

# How nodes say that they do not have a block, or its state, yet or any more.
_ABSENT = re.compile(
    r"\b(block|header|receipts?|transaction|resource).* not (\w+ )?found|(unknown|could not find|cannot find) block|"
    r"BlockOutOfRange|future block|prun|missing trie node|(state|history|data before).* (not |un)available|"
    r"no state available",
    re.IGNORECASE,
)
_LONGEST_LAG = 64
_STEPS_AHEAD = (*range(1, 16), *(2**power for power in range(4, 32)))
"""From an empty block, to those among which one with transactions is looked for."""
_LONGEST_PAUSE = 5.0
_REFUSAL_KEPT_SECONDS = 60
_STAND_IN = Block(1, {BLOCK: b'{"hash": "", "transactions": [{"hash": "0x%s"}]}' % (b"0" * 64)})

_log = logging.getLogger(__name__)


class Node(BlockSource, PolledSource):
    can_search = True

    def __init__(self, url: str, network: str, options: SourceOptions) -> None:
        BlockSource.__init__(self, network, options)
        PolledSource.__init__(self)
        self._client = RpcClient(url, "an EVM node", options, spares_local=True)
        self.name, self.reorg_depth = self._client.name, options.reorg_depth
        self._network, self._options, self._is_proven = network, options, False
        self._head: Stamp | None = None
        self._hashes: dict[int, bytes] = {}
        """Of blocks on the way to that head."""
        self._oldest, self._served = 0, Spans()
        self._missing: dict[str, tuple[str, float]] = {}
        """By method, the refusal and how long it is believed: behind one URL, nodes may differ."""
        self._page_size = 1

    def latest(self) -> int | None:
        return self.ask_latest() if self._client.is_local else super().latest()

    def wait(self, after: int, stop: threading.Event) -> None:
        if self._client.is_local:
            stop.wait(LOCAL_POLL_SECONDS)
        else:
            super().wait(after, stop)

    def ask_latest(self) -> int | None:
        head = self._surely_stamp("latest")
        if head != self._head:
            self._head, self._hashes = head, {head.number: head.hash}
        return head.number - self._options.confirmations if head.number >= self._options.confirmations else None

    def hash_of(self, ledger: int) -> bytes | None:
        hashes = self._hashes
        if ledger not in hashes and isinstance(stamp := self._stamp(ledger), Stamp):
            hashes[ledger] = stamp.hash
        return hashes.get(ledger)

    def time_of(self, number: int) -> int:
        return self._surely_stamp(number).time

    def available(self, within: Span = FROM_THE_FIRST) -> Spans:
        """A pruned node keeps block 0, which is of no use without those after it."""
        if (latest := self.ask_latest()) is None:
            return Spans()
        first = max(within.first, self._oldest, 1)
        if first <= latest and first not in self._served:
            oldest = self._pruned_until(HEADER, first)
            self._oldest, self._served = oldest or self._oldest, Spans.between(oldest or first)
        return Spans.between(self._oldest, latest) & Spans([within])

    def why_missing(self, span: Span) -> str:
        if span.first < self._oldest:
            return f"{self.name} has pruned block {span.first}: the first that it has is {self._oldest}"
        head = self._surely_stamp("latest").number
        cause = "has not reached the node yet" if span.first > head else "has too few confirmations"
        return f"{self.name}: block {span.first} {cause}; its head is {head}"

    def blocks(self, span: Span, replies: Collection[str]) -> Iterator[Block]:
        first = span.first
        while first <= span.last:
            page = self.page(range(first, min(first + self._page_size, span.last + 1)), replies)
            fitting = PAGE_BYTES // max(1, *(block.size for block in page))
            self._page_size = max(1, min(fitting, 4 * self._page_size, self._options.rpc_page_size))
            yield from self._of_one_fork(page) if {TRACES, DIFFS} & set(replies) else page
            first += len(page)
            del page

    def require(self, reply: str) -> None:
        """A node refuses a method that it lacks even if it has no such block or transaction."""
        self._results(reply, [_STAND_IN])

    def search(self, span: Span, contracts: Collection[str], topics: Collection[bytes]) -> Iterator[tuple[Span, Any]]:
        from sidx.chains.evm.sources.searching import Search

        self._prove_network()
        return Search(self, self._client, self._require_receipts, contracts, topics).downwards(span)

    def _require_receipts(self, number: int) -> None:
        """Raise if the node says that it lacks them, from this block on."""
        with suppress(MethodMissingError):
            for _ in chain([True], self.second_chances()):
                if self._has(BLOCK_RECEIPTS, number):
                    return
                self._raise_if_pruned(BLOCK_RECEIPTS, number, "it has no receipts")
            raise self.lasting_fault(f"{self.name} has no receipts from block {number} on, and would find no logs")

    def second_chances(self) -> Iterator[bool]:
        for turn in range(self._options.source_retries):
            self._client.pause(min(0.05 * 4**turn, _LONGEST_PAUSE))
            yield True

    def lasting_fault(self, message: str) -> SourceError:
        return RetriesSpentError(message)

    def ask(self, method: Method, keys: Sequence[int] | Sequence[str]) -> list[Json | str]:
        results = self._ask(method, keys)
        absent = [(key, result) for key, result in zip(keys, results, strict=True) if isinstance(result, str)]
        for number, cause in absent[:1]:
            if isinstance(number, int):
                self._raise_if_pruned(method, number, cause)
        return results

    def _ask(self, method: Method, keys: Sequence[int | str]) -> list[Json | str]:
        self._prove_network()
        calls = [(method.name, [hex(key) if isinstance(key, int) else key, *method.params]) for key in keys]
        refusal, until = self._missing.get(str(method), ("", 0.0))
        if monotonic() >= until:
            try:
                return [self._or_cause(method, result) for result in self._client.results(calls, _ABSENT.search)]
            except NoMethodError as error:
                _log.log(logging.DEBUG if refusal else logging.INFO, "%s", error)
                refusal = self._cause(error)
                self._missing[str(method)] = refusal, monotonic() + _REFUSAL_KEPT_SECONDS
        raise MethodMissingError(refusal)

    def _or_cause(self, method: Method, result: Json | SourceError) -> Json | str:
        if isinstance(result, SourceError):
            return self._cause(result)
        return f"{method} gives null" if result == b"null" else result

    def _cause(self, error: SourceError) -> str:
        return str(error).removeprefix(f"{self.name}: ")

    def _of_one_fork(self, page: list[Block]) -> list[Block]:
        """State diffs and call frames do not name their block. So the last must still be there, after they came."""
        last = next((block for block in reversed(page) if not block.fault), None)
        if last and isinstance(read := stamp_of(last.replies[BLOCK]), Stamp) and self._stamp(last.number) != read:
            return [block._replace(fault="it was replaced while it was read") for block in page]
        return page

    def _stamp(self, key: int | str) -> Stamp | str:
        return stamp_of(*self._ask(HEADER, [key]))

    def _surely_stamp(self, key: int | str) -> Stamp:
        for _ in chain([True], self.second_chances()):
            if isinstance(stamp := self._stamp(key), Stamp):
                return stamp
        raise self.lasting_fault(f"{self.name}: block {key}: {stamp}")

    def _raise_if_pruned(self, method: Method, number: int, cause: str) -> None:
        if oldest := self._pruned_until(method, number):
            message = f"{self.name} has pruned block {number} ({cause}): the first that it has is {oldest}"
            raise LedgerGoneError(message, oldest)

    def _pruned_until(self, method: Method, number: int) -> int | None:
        """The first block that the node has, if this one is too old for it. A node that lags has the earlier ones."""
        has = partial(self._has, method)
        if has(number) or has(max(number - _LONGEST_LAG, 1)):
            return None
        if (head := self._surely_stamp("latest").number) <= number or not has(head):
            return None
        oldest = number + bisect_left(range(number, head), True, key=has)
        return None if has(number) else oldest

    def _has(self, method: Method, number: int) -> bool:
        """Reth answers for an empty block even where it has pruned the others, so a later block speaks for it."""
        [result] = self._ask(method, [number])
        if result == b"[]":
            head = self._surely_stamp("latest").number
            later = (self._ask(method, [number + step])[0] for step in _STEPS_AHEAD if number + step <= head)
            result = next((each for each in later if each != b"[]"), result)
        return not isinstance(result, str)

    def _prove_network(self) -> None:
        if self._is_proven:
            return
        try:
            found = self._client.call("eth_chainId", ChainId, []).network
        except NoMethodError:
            if self._client.has("getNetwork"):
                message = f"{self.name} is a Stellar RPC, not an EVM node. Check --network"
                raise SourceError(message, OTHER_NETWORK) from None
            raise
        if found != self._network:
            names = {network: f"{name} ({network})" for name, network in NAMED.items()}
            own, wanted = names.get(found, found), names.get(self._network, self._network)
            advice = f"For this node, give --network {found}, and a database of its own"
            raise SourceError(f"{self.name} is a node of {own}, not of {wanted}. {advice}", OTHER_NETWORK)
        self._is_proven = True
