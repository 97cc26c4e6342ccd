"""Synthetic ledgers, with valid header and transaction hashes, in the form that their protocol gives them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from stellar_sdk import Keypair, xdr

from sidx.chains.stellar.networks import PUBNET
from sidx.testing.builders.effects import Changes, Effect
from sidx.testing.builders.transactions import ZERO, Applied, Operation, Transaction, apply, transaction
from sidx.testing.builders.values import account, seeded_bytes
from sidx.testing.chains import START_TIME, Consecutive

_NO_HASH = xdr.Hash(bytes(32))
_SIGNATURE = xdr.LedgerCloseValueSignature(
    xdr.NodeID(Keypair.from_public_key(account("validator")).xdr_public_key()), xdr.Signature(bytes(64))
)


@dataclass(frozen=True)
class Ledger:
    """`transactions` and `tx_hashes` are in the order of application; hashes are in hex."""

    sequence: int
    hash: str
    close_time: datetime
    passphrase: str
    transactions: Sequence[Transaction] = field(repr=False)
    tx_hashes: Sequence[str] = field(repr=False)
    meta: xdr.LedgerCloseMeta = field(repr=False)


@dataclass
class Chain(Consecutive[Ledger]):
    """Consecutive ledgers from `first` on, each naming the hash of the one before.

    `protocol` may be raised between ledgers. Chains that differ in `seed` share no hash, as after a network reset.
    Without `diagnostics`, the ledgers are those of a node that has them turned off, and show no invocations.
    """

    passphrase: str = PUBNET
    protocol: int = 23
    start_time: datetime = START_TIME
    interval: timedelta = timedelta(seconds=5)
    seed: int = 0
    diagnostics: bool = True

    def add(self, *parts: Transaction | Operation | Effect) -> Ledger:
        """Closes the next ledger. A part that is not a transaction gets one of its own, unless it is an eviction."""
        sequence, close_time = self.first + len(self), self.start_time + self.interval * len(self)
        previous = xdr.Hash(bytes.fromhex(self[-1].hash) if self else seeded_bytes("ledger", self.seed))
        every = [part if isinstance(part, Transaction) else transaction(part) for part in parts]
        evicted = [key for tx in every for operation in tx.operations for key in operation.evicted]
        transactions = [
            tx for tx, part in zip(every, parts, strict=True) if not (isinstance(part, Changes) and part.evicted)
        ]
        applied = [
            apply(tx, sequence << 32 | n, self.passphrase, self.protocol, self.diagnostics)
            for n, tx in enumerate(transactions)
        ]
        header = _header(sequence, previous, int(close_time.timestamp()), self.protocol)
        hashes = [each.result.transaction_hash.hash.hex() for each in applied]
        meta = _meta(header, applied, [tx.is_soroban for tx in transactions], evicted)
        ledger = Ledger(sequence, header.hash.hash.hex(), close_time, self.passphrase, transactions, hashes, meta)
        self._built.append(ledger)
        return ledger


def _header(sequence: int, previous: xdr.Hash, close_time: int, protocol: int) -> xdr.LedgerHeaderHistoryEntry:
    header = xdr.LedgerHeader(
        ledger_version=xdr.Uint32(protocol),
        previous_ledger_hash=previous,
        scp_value=xdr.StellarValue(_NO_HASH, xdr.TimePoint(xdr.Uint64(close_time)), [], _signed(close_time, protocol)),
        tx_set_result_hash=_NO_HASH,
        bucket_list_hash=_NO_HASH,
        ledger_seq=xdr.Uint32(sequence),
        total_coins=ZERO,
        fee_pool=ZERO,
        inflation_seq=xdr.Uint32(0),
        id_pool=xdr.Uint64(0),
        base_fee=xdr.Uint32(100),
        base_reserve=xdr.Uint32(5_000_000),
        max_tx_set_size=xdr.Uint32(1000),
        skip_list=[_NO_HASH] * 4,
        ext=xdr.LedgerHeaderExt(0),
    )
    own_hash = xdr.Hash(hashlib.sha256(header.to_xdr_bytes()).digest())
    return xdr.LedgerHeaderHistoryEntry(own_hash, header, xdr.LedgerHeaderHistoryEntryExt(0))


def _signed(close_time: int, protocol: int) -> xdr.StellarValueExt:
    if protocol < 30:
        return xdr.StellarValueExt(xdr.StellarValueType.STELLAR_VALUE_SIGNED, _SIGNATURE)
    value = xdr.StellarValueSignedMsValue(xdr.TimePointMs(xdr.Uint64(close_time * 1000)), _SIGNATURE)
    return xdr.StellarValueExt(xdr.StellarValueType.STELLAR_VALUE_SIGNED_MS, signed_ms_value=value)


def _meta(
    header: xdr.LedgerHeaderHistoryEntry, applied: list[Applied], is_soroban: list[bool], evicted: list[xdr.LedgerKey]
) -> xdr.LedgerCloseMeta:
    protocol, previous = header.header.ledger_version.uint32, header.header.previous_ledger_hash
    # As on the network, envelopes are not listed in the order in which they were applied.
    classic = [each.envelope for each, soroban in zip(applied, is_soroban, strict=True) if not soroban][::-1]
    soroban = [each.envelope for each, soroban in zip(applied, is_soroban, strict=True) if soroban][::-1]
    results = [xdr.TransactionResultMeta(each.result, each.charge, each.meta) for each in applied]
    if protocol < 20:
        flat_set = xdr.TransactionSet(previous, classic + soroban)
        return xdr.LedgerCloseMeta(0, v0=xdr.LedgerCloseMetaV0(header, flat_set, results, [], []))
    phases = [_serial_phase(classic), _serial_phase(soroban) if protocol < 23 else _parallel_phase(soroban)]
    start = xdr.LedgerCloseMetaExt(0), header, xdr.GeneralizedTransactionSet(1, xdr.TransactionSetV1(previous, phases))
    if protocol < 23:
        return xdr.LedgerCloseMeta(1, v1=xdr.LedgerCloseMetaV1(*start, results, [], [], xdr.Uint64(0), evicted, []))
    later_results = [
        xdr.TransactionResultMetaV1(xdr.ExtensionPoint(0), each.result, each.charge, each.meta, each.late_refund)
        for each in applied
    ]
    return xdr.LedgerCloseMeta(2, v2=xdr.LedgerCloseMetaV2(*start, later_results, [], [], xdr.Uint64(0), evicted))


def _serial_phase(envelopes: list[xdr.TransactionEnvelope]) -> xdr.TransactionPhase:
    kind = xdr.TxSetComponentType.TXSET_COMP_TXS_MAYBE_DISCOUNTED_FEE
    return xdr.TransactionPhase(0, [xdr.TxSetComponent(kind, xdr.TxSetComponentTxsMaybeDiscountedFee(None, envelopes))])


def _parallel_phase(envelopes: list[xdr.TransactionEnvelope]) -> xdr.TransactionPhase:
    stage = xdr.ParallelTxExecutionStage([xdr.DependentTxCluster([envelope]) for envelope in envelopes])
    return xdr.TransactionPhase(1, parallel_txs_component=xdr.ParallelTxsComponent(None, [stage] if envelopes else []))
