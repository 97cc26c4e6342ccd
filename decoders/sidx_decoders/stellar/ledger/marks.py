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
    """,
)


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
}

_RESULT = {
    "TransactionResult.feeCharged": Rule(Mark.FEE_CHARGED),
    "TransactionResult:txSUCCESS": Rule(Mark.SUCCESS),
    "TransactionResult:txFEE_BUMP_INNER_SUCCESS": Rule(Mark.SUCCESS),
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
    return Rule(inside={"LedgerEntry.contractData": Rule(Mark.PART, end, parts)})


_STATE = _entry(Mark.STATE_END)
_CHANGES = {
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
}

# A later version of these may hold rows where no rule looks. Refusing it is better than losing them.
KNOWN_VERSIONS = {
    "LedgerCloseMeta": range(3),
    "TransactionMeta": range(5),
    "ContractEvent": range(1),
    "TransactionEventStage": range(3),
    "LedgerEntryChange": range(5),
}
