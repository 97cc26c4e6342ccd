"""Operations and transactions, and their XDR once they have a place in a ledger."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from stellar_sdk import Asset, MuxedAccount, Network, xdr

from sidx.testing.builders.effects import NO_EXTENSION, Changes, Effect, event
from sidx.testing.builders.values import account, val

NO_CHANGES = xdr.LedgerEntryChanges([])
ZERO = xdr.Int64(0)

_Code = xdr.TransactionResultCode
_Stage = xdr.TransactionEventStage
_FIRST_PROTOCOL_WITH_LATE_REFUNDS = 23


@dataclass(frozen=True)
class Operation:
    call: xdr.InvokeContractArgs | None
    events: list[xdr.ContractEvent]
    changes: xdr.LedgerEntryChanges
    classic: bool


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

    @property
    def is_soroban(self) -> bool:
        return not all(operation.classic for operation in self.operations)


def operation(*effects: Effect, classic: bool = False) -> Operation:
    """One operation, with at most one `call`. The events of a `classic` one belong to the classic dataset."""
    calls = [effect for effect in effects if isinstance(effect, xdr.InvokeContractArgs)]
    if len(calls) > (0 if classic else 1):
        raise ValueError("an operation has at most one top-level call, and a classic one has none")
    events: list[xdr.ContractEvent] = []
    entries: list[xdr.LedgerEntryChange] = []
    for effect in effects:
        if isinstance(effect, Changes):
            events += effect.events
            entries += effect.entries
        elif isinstance(effect, xdr.ContractEvent):
            events.append(effect)
        elif not isinstance(effect, xdr.InvokeContractArgs):
            raise TypeError(f"expected an event, a call or a change from the builders, found {type(effect).__name__}")
    return Operation(calls[0] if calls else None, events, xdr.LedgerEntryChanges(entries), classic)


def transaction(
    *parts: Operation | Effect,
    successful: bool = True,
    fee_bump: bool = False,
    fee: int = 0,
    refund: int = 0,
    diagnostics: Sequence[xdr.ContractEvent] = (),
    source: str = account("source"),
    meta: Literal[3, 4] = 4,
) -> Transaction:
    """A transaction of some operations, or of the effects of its only one.

    `fee` and `refund` give fee events, which meta V3 lacks. A failed transaction keeps its call, fees and diagnostics.
    """
    operations = [part for part in parts if isinstance(part, Operation)]
    effects = [part for part in parts if not isinstance(part, Operation)]
    if operations and effects:
        raise ValueError("give a transaction either operations or the effects of one operation")
    return Transaction(
        operations or [operation(*effects)], successful, fee_bump, fee, refund, diagnostics, source, meta
    )


@dataclass(frozen=True)
class Applied:
    """A transaction as a ledger holds it."""

    envelope: xdr.TransactionEnvelope
    result: xdr.TransactionResultPair
    meta: xdr.TransactionMeta


def apply(tx: Transaction, sequence_number: int, passphrase: str, protocol: int) -> Applied:
    body = _body(tx, sequence_number)
    envelope = xdr.TransactionEnvelope(xdr.EnvelopeType.ENVELOPE_TYPE_TX, v1=xdr.TransactionV1Envelope(body, []))
    code = _Code.txSUCCESS if tx.successful else _Code.txFAILED
    results = [_operation_result(operation, tx.successful) for operation in tx.operations]
    tx_hash, outcome = _hash(envelope.type, body, passphrase), xdr.TransactionResultResult(code, results=results)
    if tx.fee_bump:
        outcome = _bumped_outcome(tx_hash, outcome)
        inner = xdr.FeeBumpTransactionInnerTx(envelope.type, envelope.v1)
        bump = xdr.FeeBumpTransaction(body.source_account, ZERO, inner, xdr.FeeBumpTransactionExt(0))
        kind = xdr.EnvelopeType.ENVELOPE_TYPE_TX_FEE_BUMP
        envelope = xdr.TransactionEnvelope(kind, fee_bump=xdr.FeeBumpTransactionEnvelope(bump, []))
        tx_hash = _hash(kind, bump, passphrase)
    result = xdr.TransactionResult(xdr.Int64(tx.fee - tx.refund), outcome, xdr.TransactionResultExt(0))
    meta = _meta_v3(tx) if tx.meta == 3 else _meta_v4(tx, _fee_events(tx, passphrase, protocol))
    return Applied(envelope, xdr.TransactionResultPair(tx_hash, result), meta)


def _hash(kind: xdr.EnvelopeType, body: xdr.Transaction | xdr.FeeBumpTransaction, passphrase: str) -> xdr.Hash:
    payload = Network(passphrase).network_id() + kind.to_xdr_bytes() + body.to_xdr_bytes()
    return xdr.Hash(hashlib.sha256(payload).digest())


def _body(tx: Transaction, sequence_number: int) -> xdr.Transaction:
    return xdr.Transaction(
        MuxedAccount.from_account(tx.source).to_xdr_object(),
        xdr.Uint32(tx.fee),
        xdr.SequenceNumber(xdr.Int64(sequence_number)),
        xdr.Preconditions(xdr.PreconditionType.PRECOND_NONE),
        xdr.Memo(xdr.MemoType.MEMO_NONE),
        [xdr.Operation(None, _operation_body(operation)) for operation in tx.operations],
        xdr.TransactionExt(0),
    )


def _operation_body(operation: Operation) -> xdr.OperationBody:
    if operation.classic:
        return xdr.OperationBody(xdr.OperationType.INFLATION)
    if operation.call:
        function = xdr.HostFunction(xdr.HostFunctionType.HOST_FUNCTION_TYPE_INVOKE_CONTRACT, operation.call)
    else:
        function = xdr.HostFunction(xdr.HostFunctionType.HOST_FUNCTION_TYPE_UPLOAD_CONTRACT_WASM, wasm=b"")
    invocation = xdr.InvokeHostFunctionOp(function, [])
    return xdr.OperationBody(xdr.OperationType.INVOKE_HOST_FUNCTION, invoke_host_function_op=invocation)


def _operation_result(operation: Operation, successful: bool) -> xdr.OperationResult:
    if not successful:
        return xdr.OperationResult(xdr.OperationResultCode.opEXCEEDED_WORK_LIMIT)
    if operation.classic:
        paid = xdr.InflationResult(xdr.InflationResultCode.INFLATION_SUCCESS, [])
        result = xdr.OperationResultTr(xdr.OperationType.INFLATION, inflation_result=paid)
    else:
        code = xdr.InvokeHostFunctionResultCode.INVOKE_HOST_FUNCTION_SUCCESS
        invoked = xdr.InvokeHostFunctionResult(code, xdr.Hash(bytes(32)))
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
        xdr.TransactionEvent(stage, event(Asset.native().contract_id(passphrase), "fee", tx.source, data=amount))
        for stage, amount in ((_Stage.TRANSACTION_EVENT_STAGE_BEFORE_ALL_TXS, tx.fee), (refund_stage, -tx.refund))
        if amount
    ]


def _applied_operations(tx: Transaction) -> Sequence[Operation]:
    return tx.operations if tx.successful else []


def _diagnostics(tx: Transaction) -> list[xdr.DiagnosticEvent]:
    return [xdr.DiagnosticEvent(tx.successful, diagnostic) for diagnostic in tx.diagnostics]


def _meta_v3(tx: Transaction) -> xdr.TransactionMeta:
    operations = _applied_operations(tx)
    events = [emitted for operation in operations for emitted in operation.events]
    soroban = xdr.SorobanTransactionMeta(xdr.SorobanTransactionMetaExt(0), events, val(None), _diagnostics(tx))
    metas = [xdr.OperationMeta(operation.changes) for operation in operations]
    meta = xdr.TransactionMetaV3(NO_EXTENSION, NO_CHANGES, metas, NO_CHANGES, soroban if tx.is_soroban else None)
    return xdr.TransactionMeta(3, v3=meta)


def _meta_v4(tx: Transaction, fee_events: list[xdr.TransactionEvent]) -> xdr.TransactionMeta:
    metas = [xdr.OperationMetaV2(NO_EXTENSION, each.changes, each.events) for each in _applied_operations(tx)]
    soroban = xdr.SorobanTransactionMetaV2(xdr.SorobanTransactionMetaExt(0), None) if tx.is_soroban else None
    meta = xdr.TransactionMetaV4(NO_EXTENSION, NO_CHANGES, metas, NO_CHANGES, soroban, fee_events, _diagnostics(tx))
    return xdr.TransactionMeta(4, v4=meta)
