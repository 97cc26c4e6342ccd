"""What calls leave behind: the effects that last, and the diagnostics that the host writes of them."""

from collections.abc import Iterable, Iterator

from stellar_sdk import Address, xdr

from sidx.testing.builders.effects import Changes, Effect, Invocation, event
from sidx.testing.builders.values import Value, string, val

_TRAPPED = xdr.SCError(xdr.SCErrorType.SCE_WASM_VM, code=xdr.SCErrorCode.SCEC_INVALID_ACTION)


def lasting(effects: Iterable[Effect]) -> Iterator[Effect]:
    """The effects in order, with each invocation replaced by what it does, unless it fails."""
    for effect in effects:
        if not isinstance(effect, Invocation):
            yield effect
        elif effect.error is None:
            yield from lasting(effect.does)


def trace(top: Invocation, successful: bool) -> Iterator[xdr.DiagnosticEvent]:
    """The diagnostics of an operation. In a failed transaction, a call that names no error or result traps."""
    traps = not successful and top.error is None and top.returns is None
    return _trace(Invocation(top.call, None, _TRAPPED, top.does) if traps else top, None, successful)


def _trace(called: Invocation, caller: str | None, caller_lasts: bool) -> Iterator[xdr.DiagnosticEvent]:
    callee, arguments = Address.from_xdr_sc_address(called.call.contract_address), called.call.args
    function, lasts = xdr.SCVal(xdr.SCValType.SCV_SYMBOL, sym=called.call.function_name), called.error is None
    shown = arguments if len(arguments) > 1 else next(iter(arguments), None)
    yield _diagnostic(caller_lasts, caller, "fn_call", callee.key, function, data=shown)
    for effect in called.does:
        if isinstance(effect, Invocation):
            yield from _trace(effect, callee.address, caller_lasts and lasts)
        for emitted in effect.events if isinstance(effect, Changes) else [effect]:
            if isinstance(emitted, xdr.ContractEvent):
                yield xdr.DiagnosticEvent(caller_lasts and lasts, emitted)
    if lasts:
        yield _diagnostic(caller_lasts, callee.address, "fn_return", function, data=val(called.returns))
        return
    error = xdr.SCVal(xdr.SCValType.SCV_ERROR, error=called.error)
    yield _diagnostic(False, callee.address, "error", error, data=string("failing with an error"))
    if caller:
        yield _diagnostic(caller_lasts, caller, "error", error, data=string("contract try_call failed"))


def _diagnostic(lasts: bool, emitter: str | None, *topics: Value, data: Value) -> xdr.DiagnosticEvent:
    made = event(emitter, *topics, data=data)
    made.type = xdr.ContractEventType.DIAGNOSTIC
    return xdr.DiagnosticEvent(lasts, made)
