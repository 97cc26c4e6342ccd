"""What an operation does: its call, its events, and its changes to contract data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from stellar_sdk import scval, xdr

from sidx.testing.builders.values import Value, sc_address, val

# A WASM hash in hex, `ASSET_EXECUTABLE`, or an `external_ref`.
Executable: TypeAlias = str | xdr.ContractExecutable

ASSET_EXECUTABLE = xdr.ContractExecutable(xdr.ContractExecutableType.CONTRACT_EXECUTABLE_STELLAR_ASSET)
NO_EXTENSION = xdr.ExtensionPoint(0)

INSTANCE_KEY = xdr.SCVal(xdr.SCValType.SCV_LEDGER_KEY_CONTRACT_INSTANCE)
_Change = xdr.LedgerEntryChangeType


@dataclass(frozen=True)
class Changes:
    """Ledger entry changes, with the system events that go with them."""

    entries: tuple[xdr.LedgerEntryChange, ...]
    events: tuple[xdr.ContractEvent, ...] = ()
    evicted: tuple[xdr.LedgerKey, ...] = ()


@dataclass(frozen=True)
class Invocation:
    call: xdr.InvokeContractArgs
    returns: Value
    error: xdr.SCError | None
    does: Sequence["Effect"]


Effect: TypeAlias = xdr.ContractEvent | xdr.InvokeContractArgs | xdr.ClaimAtom | Changes | Invocation


def event(emitter: str | None, *topics: Value, data: Value = None, system: bool = False) -> xdr.ContractEvent:
    """`event(token, "transfer", alice, bob, data=5)`. Values are read as `val` reads them."""
    return xdr.ContractEvent(
        NO_EXTENSION,
        sc_address(emitter).contract_id if emitter else None,
        xdr.ContractEventType.SYSTEM if system else xdr.ContractEventType.CONTRACT,
        xdr.ContractEventBody(0, xdr.ContractEventV0([val(topic) for topic in topics], val(data))),
    )


def call(contract: str, function: str, *arguments: Value) -> xdr.InvokeContractArgs:
    """The top-level call of an operation."""
    return xdr.InvokeContractArgs(sc_address(contract), xdr.SCSymbol(function.encode()), [*map(val, arguments)])


def invocation(
    contract: str,
    function: str,
    *arguments: Value,
    does: Sequence[Effect] = (),
    returns: Value = None,
    error: int | xdr.SCError | None = None,
) -> Invocation:
    """A call at any depth, and what it `does`, in order: events, changes and further invocations.

    An `error`, such as a contract's own number, rolls all of that back. At the top it fails the transaction.
    """
    if isinstance(error, int):
        error = xdr.SCError(xdr.SCErrorType.SCE_CONTRACT, contract_code=xdr.Uint32(error))
    inner = [Invocation(each, None, None, ()) if isinstance(each, xdr.InvokeContractArgs) else each for each in does]
    return Invocation(call(contract, function, *arguments), returns, error, inner)


def storage(
    contract: str,
    key: Value,
    before: Value = None,
    after: Value = None,
    *,
    temporary: bool = False,
    restored: bool = False,
) -> Changes:
    """A change to one entry: created without `before`, removed without `after`. Write `void()` for a stored Void.

    A `restored` entry comes back from the archive holding `before`, and is updated only if `after` differs.
    """
    name = data_key(contract, key, temporary)
    after = val(None) if before is None and after is None else after
    return entry_changes(name, _stored(name, before), _stored(name, after), restored=restored)


def data_key(contract: str, key: Value, temporary: bool) -> xdr.LedgerKey:
    durability = xdr.ContractDataDurability.TEMPORARY if temporary else xdr.ContractDataDurability.PERSISTENT
    place = xdr.LedgerKeyContractData(sc_address(contract), val(key), durability)
    return xdr.LedgerKey(xdr.LedgerEntryType.CONTRACT_DATA, contract_data=place)


def _stored(key: xdr.LedgerKey, value: Value) -> xdr.LedgerEntryData | None:
    if value is None or (place := key.contract_data) is None:
        return None
    stored = xdr.ContractDataEntry(NO_EXTENSION, place.contract, place.key, place.durability, val(value))
    return xdr.LedgerEntryData(key.type, contract_data=stored)


def entry_changes(
    key: xdr.LedgerKey,
    before: xdr.LedgerEntryData | None,
    after: xdr.LedgerEntryData | None,
    *,
    restored: bool = False,
) -> Changes:
    old, new = (
        xdr.LedgerEntry(xdr.Uint32(0), data, xdr.LedgerEntryExt(0)) if data else None for data in (before, after)
    )
    if old is None and new is None:
        raise ValueError("a change needs `before`, `after` or both")
    if old is None:
        return Changes((xdr.LedgerEntryChange(_Change.LEDGER_ENTRY_CREATED, created=new),))
    last = xdr.LedgerEntryChange(_Change.LEDGER_ENTRY_UPDATED, updated=new)
    if new is None:
        last = xdr.LedgerEntryChange(_Change.LEDGER_ENTRY_REMOVED, removed=key)
    if not restored:
        return Changes((xdr.LedgerEntryChange(_Change.LEDGER_ENTRY_STATE, state=old), last))
    first = xdr.LedgerEntryChange(_Change.LEDGER_ENTRY_RESTORED, restored=old)
    return Changes((first,) if new == old else (first, last))


def deployment(contract: str, executable: Executable, stored: Mapping[Any, Value] | None = None) -> Changes:
    """The creation of a contract's instance."""
    return storage(contract, INSTANCE_KEY, after=_instance(executable, stored))


def instance_storage(
    contract: str, executable: Executable, before: Mapping[Any, Value], after: Mapping[Any, Value]
) -> Changes:
    """A change to the map in a contract's instance. It is a sighting of the executable too."""
    return storage(contract, INSTANCE_KEY, _instance(executable, before), _instance(executable, after))


def sighting(contract: str, executable: Executable) -> Changes:
    """Shows which code a contract runs, and changes nothing."""
    return instance_storage(contract, executable, {}, {})


def upgrade(contract: str, old: Executable, new: Executable) -> Changes:
    """A change of executable, with its `executable_update` system event."""
    change = storage(contract, INSTANCE_KEY, _instance(old), _instance(new))
    notice = event(contract, "executable_update", _as_topic(old), _as_topic(new), data=[], system=True)
    return Changes(change.entries, (notice,))


def external_ref(owner: str, tag: str) -> xdr.ContractExecutable:
    """An executable that is whatever `owner` keeps under `tag` (CAP-85)."""
    reference = xdr.ContractExecutableExternalRef(sc_address(owner), xdr.SCString(tag.encode()))
    return xdr.ContractExecutable(xdr.ContractExecutableType.CONTRACT_EXECUTABLE_EXTERNAL_REF, external_ref=reference)


def executable_tag(owner: str, tag: str, before: str | None, after: str) -> Changes:
    """Sets the WASM hash that every `external_ref(owner, tag)` runs."""
    old = None if before is None else bytes.fromhex(before)
    return storage(owner, scval.to_executable_tag(tag), old, bytes.fromhex(after))


def _executable(executable: Executable) -> xdr.ContractExecutable:
    if isinstance(executable, str):
        wasm_hash = xdr.Hash(bytes.fromhex(executable))
        return xdr.ContractExecutable(xdr.ContractExecutableType.CONTRACT_EXECUTABLE_WASM, wasm_hash)
    return executable


def _instance(executable: Executable, stored: Mapping[Any, Value] | None = None) -> xdr.SCVal:
    instance = xdr.SCContractInstance(_executable(executable), val(stored).map if stored else None)
    return xdr.SCVal(xdr.SCValType.SCV_CONTRACT_INSTANCE, instance=instance)


def _as_topic(executable: Executable) -> Value:
    code = _executable(executable)
    if reference := code.external_ref:
        owner = xdr.SCVal(xdr.SCValType.SCV_ADDRESS, address=reference.executable_owner)
        return ["ExternalRef", {"owner": owner, "tag": scval.to_string(reference.tag.sc_string)}]
    return ["Wasm", code.wasm_hash.hash] if code.wasm_hash else ["StellarAsset"]
