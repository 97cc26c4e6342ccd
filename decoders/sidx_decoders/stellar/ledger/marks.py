"""Which parts of a ledger the walker reports, by their names in the XDR definitions.

A label is `Type`, `Type.field`, `Type.field[]` for each item of an array or option, or `Type:CASE` for the arm of a
union or the member of an enum. Fields of anonymous members go by the name of the type around them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

# The collector tests for runs of neighbours: TOPIC and BODY, the ends of events, the ends of entries.
Mark = IntEnum(
    "Mark",
    """
    BATCH_FIRST BATCH_LAST
    LEDGER_HASH HEADER HEADER_END PROTOCOL PREVIOUS_HASH CLOSE_TIME SEQUENCE LEDGER_END
    ENVELOPE OLD_ENVELOPE ENVELOPE_OPERATION SIGNED_END ENVELOPE_END FUNCTION ARGUMENTS CALL_END
    TRANSACTION FEE_CHARGED SUCCESS META UNIFIED_META SOROBAN_META OPERATION_END META_END
    PART CONTRACT
    SYSTEM DIAGNOSTIC TOPIC BODY BEFORE_ALL AFTER_TRANSACTION
    SOROBAN_EVENT_END OPERATION_EVENT_END FEE_EVENT_END
    KEY INSTANCE_KEY TAG_KEY KEY_END PERSISTENT VALUE VALUE_BYTES VALUE_END EXECUTABLE EXECUTABLE_END
    STATE_END CREATED_END UPDATED_END REMOVED_END
    SOURCE_END FEE_SOURCE_END OPERATION_SOURCE_END MEMO MEMO_END OPERATION_TYPE CREATION
    RESULT_CODE INNER_HASH OPERATION_RESULT HOST_RAN CLAIM ASSET ASSET_END
    CHANGES_AFTER CHANGE HOLDING HOLDING_END LIFETIME EVICTED WASM_HASH WASM
    STEP EMITTER STEP_TYPE STEP_TOPIC STEP_DATA STEP_END
    """,
)
FIRST_OPTIONAL = Mark.SOURCE_END.value
"""The walker reports a mark from this one on only if a pass asks for it."""


@dataclass(frozen=True)
class Rule:
    """Marks to report around a part. `inside` replaces the rules that apply within it."""

    before: int = 0
    after: int = 0
    inside: "Rules | None" = None


Rules = Mapping[str, Rule]

_ADDRESS = Rule(inside={"SCAddress.contractId": Rule(Mark.CONTRACT)})

_HEADER = {
    "LedgerHeader.ledgerVersion": Rule(Mark.PROTOCOL),
    "LedgerHeader.previousLedgerHash": Rule(Mark.PREVIOUS_HASH),
    "StellarValue.closeTime": Rule(Mark.CLOSE_TIME),
    "LedgerHeader.ledgerSeq": Rule(Mark.SEQUENCE),
}

_CALL = {
    "InvokeContractArgs.contractAddress": _ADDRESS,
    "InvokeContractArgs.functionName": Rule(Mark.FUNCTION),
    "InvokeContractArgs.args": Rule(Mark.ARGUMENTS),
}

_ENVELOPE = {
    "TransactionV0Envelope.tx": Rule(Mark.OLD_ENVELOPE, Mark.SIGNED_END),
    "TransactionV1Envelope.tx": Rule(after=Mark.SIGNED_END),
    "FeeBumpTransactionEnvelope.tx": Rule(after=Mark.SIGNED_END),
    "TransactionV0.operations[]": Rule(Mark.ENVELOPE_OPERATION),
    "Transaction.operations[]": Rule(Mark.ENVELOPE_OPERATION),
    "HostFunction.invokeContract": Rule(Mark.PART, Mark.CALL_END, _CALL),
    "HostFunction.createContractV2": Rule(Mark.CREATION),
    "HostFunction.createContract": Rule(Mark.CREATION),
    "TransactionV0.sourceAccountEd25519": Rule(after=Mark.SOURCE_END),
    "Transaction.sourceAccount": Rule(after=Mark.SOURCE_END),
    "FeeBumpTransaction.feeSource": Rule(after=Mark.FEE_SOURCE_END),
    "Operation.sourceAccount[]": Rule(after=Mark.OPERATION_SOURCE_END),
    "Operation.body": Rule(Mark.OPERATION_TYPE),
    "Memo": Rule(Mark.MEMO, Mark.MEMO_END),
}

_RESULT = {
    "TransactionResult.feeCharged": Rule(Mark.FEE_CHARGED),
    "TransactionResult:txSUCCESS": Rule(Mark.SUCCESS),
    "TransactionResult:txFEE_BUMP_INNER_SUCCESS": Rule(Mark.SUCCESS),
    "TransactionResult.result": Rule(Mark.RESULT_CODE),
    "InnerTransactionResult.result": Rule(Mark.RESULT_CODE),
    "InnerTransactionResultPair.transactionHash": Rule(Mark.INNER_HASH),
    "OperationResult": Rule(Mark.OPERATION_RESULT),
    "InvokeHostFunctionResult:INVOKE_HOST_FUNCTION_SUCCESS": Rule(Mark.HOST_RAN),
    "InvokeHostFunctionResult:INVOKE_HOST_FUNCTION_TRAPPED": Rule(Mark.HOST_RAN),
    "InvokeHostFunctionResult:INVOKE_HOST_FUNCTION_RESOURCE_LIMIT_EXCEEDED": Rule(Mark.HOST_RAN),
    "InvokeHostFunctionResult:INVOKE_HOST_FUNCTION_INSUFFICIENT_REFUNDABLE_FEE": Rule(Mark.HOST_RAN),
    "ClaimAtom": Rule(Mark.CLAIM, inside={"Asset": Rule(Mark.ASSET, Mark.ASSET_END)}),
}

_EVENT = {
    "ContractEvent.contractID[]": Rule(Mark.CONTRACT),
    "ContractEventType:SYSTEM": Rule(Mark.SYSTEM),
    "ContractEventType:DIAGNOSTIC": Rule(Mark.DIAGNOSTIC),
    "ContractEvent.topics[]": Rule(Mark.TOPIC),
    "ContractEvent.data": Rule(Mark.BODY),
}

_FEE_EVENT = _EVENT | {
    "TransactionEventStage:TRANSACTION_EVENT_STAGE_BEFORE_ALL_TXS": Rule(Mark.BEFORE_ALL),
    "TransactionEventStage:TRANSACTION_EVENT_STAGE_AFTER_TX": Rule(Mark.AFTER_TRANSACTION),
}

_STEP = {
    "ContractEvent.contractID[]": Rule(Mark.EMITTER),
    "ContractEvent.type": Rule(Mark.STEP_TYPE),
    "ContractEvent.topics[]": Rule(Mark.STEP_TOPIC),
    "ContractEvent.data": Rule(Mark.STEP_DATA, Mark.STEP_END),
}

# The key of an account or a trustline, in an entry or alone.
_HOLDINGS = {
    "LedgerEntryChange": Rule(Mark.CHANGE),
    "AccountEntry.accountID": Rule(Mark.HOLDING, Mark.HOLDING_END),
    "TrustLineEntry.accountID": Rule(Mark.HOLDING),
    "TrustLineEntry.asset": Rule(after=Mark.HOLDING_END),
    "LedgerKey.account": Rule(Mark.HOLDING, Mark.HOLDING_END),
    "LedgerKey.trustLine": Rule(Mark.HOLDING, Mark.HOLDING_END),
}
_OTHER_ENTRIES = _HOLDINGS | {
    "TTLEntry": Rule(Mark.LIFETIME),
    "LedgerKey.ttl": Rule(Mark.LIFETIME),
    "ContractCodeEntry.hash": Rule(Mark.WASM_HASH, Mark.WASM),
}
_BALANCES, _BALANCES_AFTER = Rule(inside=_HOLDINGS), Rule(Mark.CHANGES_AFTER, inside=_HOLDINGS)
_EVICTED = Rule(inside={"LedgerKey.ttl": Rule(Mark.EVICTED)})

_KEY = {"SCVal:SCV_LEDGER_KEY_CONTRACT_INSTANCE": Rule(Mark.INSTANCE_KEY), "SCVal.executable_tag": Rule(Mark.TAG_KEY)}

_VALUE = {
    "SCVal.bytes": Rule(Mark.VALUE_BYTES),
    "SCContractInstance.executable": Rule(Mark.EXECUTABLE, Mark.EXECUTABLE_END),
}


def _entry_key(owner: str) -> dict[str, Rule]:
    return {
        f"{owner}.contract": _ADDRESS,
        f"{owner}.key": Rule(Mark.KEY, Mark.KEY_END, _KEY),
        "ContractDataDurability:PERSISTENT": Rule(Mark.PERSISTENT),
    }


def _entry(end: Mark) -> Rule:
    parts = _entry_key("ContractDataEntry") | {"ContractDataEntry.val": Rule(Mark.VALUE, Mark.VALUE_END, _VALUE)}
    return Rule(inside=_OTHER_ENTRIES | {"LedgerEntry.contractData": Rule(Mark.PART, end, parts)})


_STATE = _entry(Mark.STATE_END)
_CHANGES = _OTHER_ENTRIES | {
    "LedgerEntryChange.state": _STATE,
    "LedgerEntryChange.restored": _STATE,
    "LedgerEntryChange.created": _entry(Mark.CREATED_END),
    "LedgerEntryChange.updated": _entry(Mark.UPDATED_END),
    "LedgerKey.contractData": Rule(Mark.PART, Mark.REMOVED_END, _entry_key("LedgerKey")),
}

_META = {
    "OperationMeta": Rule(after=Mark.OPERATION_END, inside=_CHANGES),
    "OperationMetaV2": Rule(after=Mark.OPERATION_END),
    "OperationMetaV2.changes": Rule(inside=_CHANGES),
    "OperationMetaV2.events[]": Rule(Mark.PART, Mark.OPERATION_EVENT_END, _EVENT),
    "SorobanTransactionMeta.events[]": Rule(Mark.PART, Mark.SOROBAN_EVENT_END, _EVENT),
    "SorobanTransactionMeta": Rule(Mark.SOROBAN_META),
    "SorobanTransactionMetaV2": Rule(Mark.SOROBAN_META),
    "TransactionMetaV4": Rule(Mark.UNIFIED_META),
    "TransactionMetaV4.events[]": Rule(Mark.PART, Mark.FEE_EVENT_END, _FEE_EVENT),
    "DiagnosticEvent": Rule(Mark.STEP, inside=_STEP),
    "TransactionMetaV1.txChanges": _BALANCES,
    **{f"TransactionMetaV{version}.txChangesBefore": _BALANCES for version in (2, 3, 4)},
    **{f"TransactionMetaV{version}.txChangesAfter": _BALANCES_AFTER for version in (2, 3, 4)},
}

LEDGER_RULES = {
    "LedgerCloseMetaBatch.startSequence": Rule(Mark.BATCH_FIRST),
    "LedgerCloseMetaBatch.endSequence": Rule(Mark.BATCH_LAST),
    "LedgerCloseMeta": Rule(after=Mark.LEDGER_END),
    "LedgerHeaderHistoryEntry.hash": Rule(Mark.LEDGER_HASH),
    "LedgerHeaderHistoryEntry.header": Rule(Mark.HEADER, Mark.HEADER_END, _HEADER),
    "TransactionEnvelope": Rule(Mark.ENVELOPE, Mark.ENVELOPE_END, _ENVELOPE),
    "TransactionResultPair.transactionHash": Rule(Mark.TRANSACTION),
    "TransactionResultPair.result": Rule(inside=_RESULT),
    "TransactionMeta": Rule(Mark.META, Mark.META_END, _META),
    "TransactionResultMeta.feeProcessing": _BALANCES,
    "TransactionResultMetaV1.feeProcessing": _BALANCES,
    "TransactionResultMetaV1.postTxApplyFeeProcessing": _BALANCES,
    "LedgerCloseMetaV1.evictedKeys": _EVICTED,
    "LedgerCloseMetaV2.evictedKeys": _EVICTED,
}

# A later version of these may hold rows where no rule looks. Refusing it is better than losing them.
KNOWN_VERSIONS = {
    "LedgerCloseMeta": range(3),
    "TransactionMeta": range(5),
    "ContractEvent": range(1),
    "TransactionEventStage": range(3),
    "LedgerEntryChange": range(5),
    "ClaimAtom": range(3),
    "Memo": range(5),
    "Asset": range(3),
    "TrustLineAsset": range(4),
}
