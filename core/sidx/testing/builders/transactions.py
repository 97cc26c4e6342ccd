"""Operations and transactions, and their XDR once they have a place in a ledger."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from stellar_sdk import Asset, HashMemo, IdMemo, MuxedAccount, Network, NoneMemo, TextMemo, xdr

from sidx.testing.builders.diagnostics import lasting, trace
from sidx.testing.builders.effects import NO_EXTENSION, Changes, Effect, Invocation, event
from sidx.testing.builders.entries import account_id, balance, xdr_asset
from sidx.testing.builders.values import account, val

NO_CHANGES = xdr.LedgerEntryChanges([])
ZERO = xdr.Int64(0)

_Code = xdr.TransactionResultCode
_HostCode = xdr.InvokeHostFunctionResultCode
_Stage = xdr.TransactionEventStage
_FIRST_PROTOCOL_WITH_LATE_REFUNDS = 23


@dataclass(frozen=True)
class Operation:
    call: xdr.InvokeContractArgs | None
    events: list[xdr.ContractEvent]
    changes: xdr.LedgerEntryChanges
    classic: bool
    invocation: Invocation | None = None
    fills: Sequence[xdr.ClaimAtom] = ()
    evicted: Sequence[xdr.LedgerKey] = ()
    source: str | None = None


@dataclass(frozen=True)
class Transaction:
    operations: Sequence[Operation]
    successful: bool
    fee_bump: bool
    fee: int
    refund: int
    diagnostics: Sequence[xdr.ContractEvent]
    source: str
    meta: Literal[3, 4]
    fee_payer: str
    payer_balance: int | None
    memo: str | int | bytes | None

    @property
    def is_soroban(self) -> bool:
        return not all(operation.classic for operation in self.operations)


def operation(*effects: Effect, classic: bool = False, source: str | None = None) -> Operation:
    """One operation, with at most one `call` or `invocation`. One with a `fill` is classic.

    The events of a `classic` one belong to the classic dataset. `source` stands in for that of the transaction.
    """
    done = list(lasting(effects))
    if strange := [effect for effect in done if not isinstance(effect, Effect)]:
        raise TypeError(f"expected an event, a call or a change from the builders, found {type(strange[0]).__name__}")
    fills = [effect for effect in done if isinstance(effect, xdr.ClaimAtom)]
    calls = [effect for effect in effects if isinstance(effect, xdr.InvokeContractArgs | Invocation)]
    if len(calls) > (0 if classic or fills else 1):
        raise ValueError("an operation has at most one top-level call, and a classic one has none")
    events: list[xdr.ContractEvent] = []
    entries: list[xdr.LedgerEntryChange] = []
    evicted: list[xdr.LedgerKey] = []
    for effect in done:
        if isinstance(effect, Changes):
            events += effect.events
            entries += effect.entries
            evicted += effect.evicted
        elif isinstance(effect, xdr.ContractEvent):
            events.append(effect)
    top = _around(calls[0], effects) if calls else None
    changes, classic = xdr.LedgerEntryChanges(entries), classic or bool(fills)
    return Operation(top.call if top else None, events, changes, classic, top, fills, evicted, source)


def _around(top: xdr.InvokeContractArgs | Invocation, effects: Sequence[Effect]) -> Invocation:
    """The top-level call, as doing the effects beside it too."""
    whole = top if isinstance(top, Invocation) else Invocation(top, None, None, ())
    return replace(whole, does=[each for effect in effects for each in (whole.does if effect is top else [effect])])


def transaction(
    *parts: Operation | Effect,
    successful: bool = True,
    fee_bump: bool = False,
    fee: int = 0,
    refund: int = 0,
    diagnostics: Sequence[xdr.ContractEvent] = (),
    source: str = account("source"),
    meta: Literal[3, 4] = 4,
    fee_payer: str | None = None,
    payer_balance: int | None = None,
    memo: str | int | bytes | None = None,
) -> Transaction:
    """A transaction of some operations, or of the effects of its only one.

    `fee` and `refund` give fee events, which meta V3 lacks. A failed transaction keeps its call, fees and diagnostics.
    With `payer_balance`, the XLM held before the fee, they are changes of that balance too.
    A `fee_payer` makes it a fee bump. A `memo` is text, an id, or a hash of 32 bytes.
    """
    operations = [part for part in parts if isinstance(part, Operation)]
    effects = [part for part in parts if not isinstance(part, Operation)]
    if operations and effects:
        raise ValueError("give a transaction either operations or the effects of one operation")
    operations = operations or [operation(*effects)]
    successful &= not any(each.invocation and each.invocation.error for each in operations)
    fee_bump, fee_payer = fee_bump or fee_payer is not None, fee_payer or source
    return Transaction(
        operations, successful, fee_bump, fee, refund, diagnostics, source, meta, fee_payer, payer_balance, memo
    )


@dataclass(frozen=True)
class Applied:
    """A transaction as a ledger holds it."""

    envelope: xdr.TransactionEnvelope
    result: xdr.TransactionResultPair
    meta: xdr.TransactionMeta
    charge: xdr.LedgerEntryChanges
    late_refund: xdr.LedgerEntryChanges


def apply(tx: Transaction, sequence_number: int, passphrase: str, protocol: int, has_diagnostics: bool) -> Applied:
    body = _body(tx, sequence_number)
    envelope = xdr.TransactionEnvelope(xdr.EnvelopeType.ENVELOPE_TYPE_TX, v1=xdr.TransactionV1Envelope(body, []))
    code = _Code.txSUCCESS if tx.successful else _Code.txFAILED
    results = [_operation_result(operation, tx.successful) for operation in tx.operations]
    tx_hash, outcome = _hash(envelope.type, body, passphrase), xdr.TransactionResultResult(code, results=results)
    if tx.fee_bump:
        outcome = _bumped_outcome(tx_hash, outcome)
        inner = xdr.FeeBumpTransactionInnerTx(envelope.type, envelope.v1)
        bump = xdr.FeeBumpTransaction(_muxed(tx.fee_payer), ZERO, inner, xdr.FeeBumpTransactionExt(0))
        kind = xdr.EnvelopeType.ENVELOPE_TYPE_TX_FEE_BUMP
        envelope = xdr.TransactionEnvelope(kind, fee_bump=xdr.FeeBumpTransactionEnvelope(bump, []))
        tx_hash = _hash(kind, bump, passphrase)
    result = xdr.TransactionResult(xdr.Int64(tx.fee - tx.refund), outcome, xdr.TransactionResultExt(0))
    charge, refund = _fee_changes(tx)
    early, late = (refund, NO_CHANGES) if protocol < _FIRST_PROTOCOL_WITH_LATE_REFUNDS else (NO_CHANGES, refund)
    diagnostics = _diagnostics(tx) if has_diagnostics else []
    fee_events = _fee_events(tx, passphrase, protocol)
    meta = _meta_v3(tx, early, diagnostics) if tx.meta == 3 else _meta_v4(tx, early, diagnostics, fee_events)
    return Applied(envelope, xdr.TransactionResultPair(tx_hash, result), meta, charge, late)


def _fee_changes(tx: Transaction) -> tuple[xdr.LedgerEntryChanges, xdr.LedgerEntryChanges]:
    """The charge and the refund. The refund adds to what the operations left of the payer's balance."""
    if tx.payer_balance is None:
        return NO_CHANGES, NO_CHANGES
    left = charged = tx.payer_balance - tx.fee
    for change in (change for each in _applied_operations(tx) for change in each.changes.ledger_entry_changes):
        if (entry := change.updated and change.updated.data.account) and entry.account_id == account_id(tx.fee_payer):
            left = entry.balance.int64
    charge = balance(tx.fee_payer, "native", tx.payer_balance, charged)
    refund = balance(tx.fee_payer, "native", left, left + tx.refund)
    return xdr.LedgerEntryChanges([*charge.entries]), xdr.LedgerEntryChanges([*refund.entries])


def _muxed(address: str) -> xdr.MuxedAccount:
    return MuxedAccount.from_account(address).to_xdr_object()


def _memo(memo: str | int | bytes | None) -> xdr.Memo:
    if isinstance(memo, int):
        return IdMemo(memo).to_xdr_object()
    if isinstance(memo, bytes):
        return HashMemo(memo).to_xdr_object()
    return (NoneMemo() if memo is None else TextMemo(memo)).to_xdr_object()


def _hash(kind: xdr.EnvelopeType, body: xdr.Transaction | xdr.FeeBumpTransaction, passphrase: str) -> xdr.Hash:
    payload = Network(passphrase).network_id() + kind.to_xdr_bytes() + body.to_xdr_bytes()
    return xdr.Hash(hashlib.sha256(payload).digest())


def _body(tx: Transaction, sequence_number: int) -> xdr.Transaction:
    return xdr.Transaction(
        _muxed(tx.source),
        xdr.Uint32(tx.fee),
        xdr.SequenceNumber(xdr.Int64(sequence_number)),
        xdr.Preconditions(xdr.PreconditionType.PRECOND_NONE),
        _memo(tx.memo),
        [xdr.Operation(_muxed(each.source) if each.source else None, _operation_body(each)) for each in tx.operations],
        xdr.TransactionExt(0),
    )


def _operation_body(operation: Operation) -> xdr.OperationBody:
    if operation.fills:
        native, price = xdr_asset("native"), xdr.Price(xdr.Int32(1), xdr.Int32(1))
        offer = xdr.ManageSellOfferOp(native, native, ZERO, price, ZERO)
        return xdr.OperationBody(xdr.OperationType.MANAGE_SELL_OFFER, manage_sell_offer_op=offer)
    if operation.classic:
        return xdr.OperationBody(xdr.OperationType.INFLATION)
    if operation.call:
        function = xdr.HostFunction(xdr.HostFunctionType.HOST_FUNCTION_TYPE_INVOKE_CONTRACT, operation.call)
    else:
        function = xdr.HostFunction(xdr.HostFunctionType.HOST_FUNCTION_TYPE_UPLOAD_CONTRACT_WASM, wasm=b"")
    invocation = xdr.InvokeHostFunctionOp(function, [])
    return xdr.OperationBody(xdr.OperationType.INVOKE_HOST_FUNCTION, invoke_host_function_op=invocation)


def _operation_result(operation: Operation, successful: bool) -> xdr.OperationResult:
    if not successful and operation.classic:
        return xdr.OperationResult(xdr.OperationResultCode.opEXCEEDED_WORK_LIMIT)
    if operation.fills:
        rest = xdr.ManageOfferSuccessResultOffer(xdr.ManageOfferEffect.MANAGE_OFFER_DELETED)
        filled = xdr.ManageOfferSuccessResult([*operation.fills], rest)
        offered = xdr.ManageSellOfferResult(xdr.ManageSellOfferResultCode.MANAGE_SELL_OFFER_SUCCESS, filled)
        result = xdr.OperationResultTr(xdr.OperationType.MANAGE_SELL_OFFER, manage_sell_offer_result=offered)
    elif operation.classic:
        paid = xdr.InflationResult(xdr.InflationResultCode.INFLATION_SUCCESS, [])
        result = xdr.OperationResultTr(xdr.OperationType.INFLATION, inflation_result=paid)
    else:
        invoked = xdr.InvokeHostFunctionResult(_HostCode.INVOKE_HOST_FUNCTION_TRAPPED)
        if successful:
            invoked = xdr.InvokeHostFunctionResult(_HostCode.INVOKE_HOST_FUNCTION_SUCCESS, xdr.Hash(bytes(32)))
        result = xdr.OperationResultTr(xdr.OperationType.INVOKE_HOST_FUNCTION, invoke_host_function_result=invoked)
    return xdr.OperationResult(xdr.OperationResultCode.opINNER, result)


def _bumped_outcome(inner_hash: xdr.Hash, inner: xdr.TransactionResultResult) -> xdr.TransactionResultResult:
    outcome = xdr.InnerTransactionResultResult(inner.code, inner.results)
    result = xdr.InnerTransactionResult(ZERO, outcome, xdr.InnerTransactionResultExt(0))
    code = _Code.txFEE_BUMP_INNER_SUCCESS if inner.code == _Code.txSUCCESS else _Code.txFEE_BUMP_INNER_FAILED
    return xdr.TransactionResultResult(code, xdr.InnerTransactionResultPair(inner_hash, result))


def _fee_events(tx: Transaction, passphrase: str, protocol: int) -> list[xdr.TransactionEvent]:
    refund_stage = _Stage.TRANSACTION_EVENT_STAGE_AFTER_TX
    if protocol >= _FIRST_PROTOCOL_WITH_LATE_REFUNDS:
        refund_stage = _Stage.TRANSACTION_EVENT_STAGE_AFTER_ALL_TXS
    return [
        xdr.TransactionEvent(stage, event(Asset.native().contract_id(passphrase), "fee", tx.fee_payer, data=amount))
        for stage, amount in ((_Stage.TRANSACTION_EVENT_STAGE_BEFORE_ALL_TXS, tx.fee), (refund_stage, -tx.refund))
        if amount
    ]


def _applied_operations(tx: Transaction) -> Sequence[Operation]:
    return tx.operations if tx.successful else []


def _diagnostics(tx: Transaction) -> list[xdr.DiagnosticEvent]:
    traced = [step for each in tx.operations if each.invocation for step in trace(each.invocation, tx.successful)]
    return traced + [xdr.DiagnosticEvent(tx.successful, diagnostic) for diagnostic in tx.diagnostics]


def _meta_v3(
    tx: Transaction, after: xdr.LedgerEntryChanges, diagnostics: list[xdr.DiagnosticEvent]
) -> xdr.TransactionMeta:
    operations = _applied_operations(tx)
    events = [emitted for operation in operations for emitted in operation.events]
    soroban = xdr.SorobanTransactionMeta(xdr.SorobanTransactionMetaExt(0), events, val(None), diagnostics)
    metas = [xdr.OperationMeta(operation.changes) for operation in operations]
    meta = xdr.TransactionMetaV3(NO_EXTENSION, NO_CHANGES, metas, after, soroban if tx.is_soroban else None)
    return xdr.TransactionMeta(3, v3=meta)


def _meta_v4(
    tx: Transaction,
    after: xdr.LedgerEntryChanges,
    diagnostics: list[xdr.DiagnosticEvent],
    fee_events: list[xdr.TransactionEvent],
) -> xdr.TransactionMeta:
    metas = [xdr.OperationMetaV2(NO_EXTENSION, each.changes, each.events) for each in _applied_operations(tx)]
    soroban = xdr.SorobanTransactionMetaV2(xdr.SorobanTransactionMetaExt(0), None) if tx.is_soroban else None
    meta = xdr.TransactionMetaV4(NO_EXTENSION, NO_CHANGES, metas, after, soroban, fee_events, diagnostics)
    return xdr.TransactionMeta(4, v4=meta)
