"""Calls at any depth, read from diagnostics. Each ledger is compared with stellar-sdk as well."""

import pytest
from stellar_sdk import StrKey, xdr

from sidx.testing import builders as b
from tests.scanner.scanning import pick, rows_of, scan, wire

ROUTER, POOL, TOKEN, STRANGER = map(b.contract, ("router", "pool", "token", "stranger"))
TREE = "invocation_index", "depth", "caller", "contract_id", "function"


def calls(*parts, **options):
    return scan(*parts, **options)["contract_invocations"]


def diagnostics_of(ledger, tx_index=1):
    return ledger.meta.v2.tx_processing[tx_index - 1].tx_apply_processing.v4.diagnostic_events


@pytest.mark.parametrize("meta", [3, 4])
def test_each_call_has_its_caller_its_result_and_its_own_events(meta):
    transfer = b.invocation(TOKEN, "transfer", 1, 2, does=[b.event(TOKEN, "transfer")])
    swap = b.invocation(POOL, "swap", does=[b.event(POOL, "a"), transfer, b.event(POOL, "b")], returns=7)
    route = b.invocation(ROUTER, "route", does=[swap, transfer, b.event(ROUTER, "done")], returns=[7])
    rows = calls(b.transaction(route, meta=meta))
    assert pick(rows, *TREE, "result_xdr", "event_indexes") == [
        (0, 0, None, ROUTER, b"route", wire([7]), [4]),
        (1, 1, ROUTER, POOL, b"swap", wire(7), [0, 2]),
        (2, 2, POOL, TOKEN, b"transfer", wire(None), [1]),
        (3, 1, ROUTER, TOKEN, b"transfer", wire(None), [3]),
    ]
    assert pick(rows, "successful", "error") == [(True, None)] * 4


@pytest.mark.parametrize(
    ("arguments", "below"),
    [([], []), ([5], [5]), ([5, 6], [5, 6]), ([[]], [[]]), ([[5]], [[5]]), ([[5, 6]], [5, 6]), ([None], [])],
)
def test_arguments_are_exact_at_the_top_and_as_diagnostics_show_them_below(arguments, below):
    rows = calls(b.invocation(ROUTER, "f", *arguments, does=[b.call(POOL, "f", *arguments)]))
    assert pick(rows, "args_xdr") == [(wire(arguments),), (wire(below),)]


def test_a_caught_failure_rolls_back_the_calls_within_it_and_no_other():
    transfer = b.invocation(TOKEN, "transfer", does=[b.event(TOKEN, "transfer")], returns=1)
    failing = b.invocation(POOL, "swap", does=[transfer, b.event(POOL, "swap")], error=3)
    rows = calls(b.invocation(ROUTER, "route", does=[failing, b.invocation(POOL, "swap", does=[transfer])]))
    assert pick(rows, "depth", "successful", "error", "result_xdr", "event_indexes") == [
        (0, True, None, wire(None), []),
        (1, False, "Error(Contract, #3)", b"", []),
        (2, False, None, wire(1), []),
        (1, True, None, wire(None), []),
        (2, True, None, wire(1), [0]),
    ]


def test_no_call_of_a_failed_transaction_is_successful():
    returned = b.transaction(b.invocation(POOL, "swap", does=[b.call(TOKEN, "f")], returns=1), successful=False)
    trapped = b.transaction(b.call(POOL, "swap"), successful=False)
    assert pick(calls(returned, trapped, b.invocation(POOL, "swap", error=9)), "tx_index", "successful", "error") == [
        (1, False, None),
        (1, False, None),
        (2, False, "Error(WasmVm, InvalidAction)"),
        (3, False, "Error(Contract, #9)"),
    ]


def test_a_call_that_never_ran_has_the_error_that_its_caller_saw():
    ledger = b.Chain().add(b.invocation(ROUTER, "route", does=[b.invocation(POOL, "absent", error=4)]))
    del diagnostics_of(ledger)[2]
    assert pick(rows_of(ledger)["contract_invocations"], "error") == [(None,), ("Error(Contract, #4)",)]


def test_a_contract_cannot_forge_a_call_with_events_or_logs():
    named = StrKey.decode_contract(POOL)
    log = b.event(STRANGER, "log", data=["fn_call", named, "swap"])
    log.type = xdr.ContractEventType.DIAGNOSTIC
    forgeries = [b.event(STRANGER, "fn_call", named, "swap"), b.event(STRANGER, "fn_return", "f", data=9), log]
    rows = calls(b.invocation(STRANGER, "f", does=[*forgeries, b.call(TOKEN, "g")], returns=1))
    assert pick(rows, *TREE, "result_xdr", "event_indexes") == [
        (0, 0, None, STRANGER, b"f", wire(1), [0, 1]),
        (1, 1, STRANGER, TOKEN, b"g", wire(None), []),
    ]


def test_an_event_that_core_puts_first_belongs_to_no_call():
    ledger = b.Chain().add(b.invocation(POOL, "swap", does=[b.event(POOL, "swap", data=1)]))
    [operation] = ledger.meta.v2.tx_processing[0].tx_apply_processing.v4.operations
    operation.events.insert(0, b.event(TOKEN, "mint", data=1))
    assert pick(rows_of(ledger)["contract_invocations"], "event_indexes") == [([1],)]


def test_each_operation_numbers_its_own_calls():
    operations = [b.operation(b.invocation(POOL, name, does=[b.call(TOKEN, "f"), b.event(POOL)])) for name in "ab"]
    rows = calls(b.transaction(*operations))
    assert pick(rows, "op_index", "invocation_index", "event_indexes") == [
        (0, 0, [0]),
        (0, 1, []),
        (1, 0, [0]),
        (1, 1, []),
    ]


@pytest.mark.parametrize(
    ("part", "lacks"),
    [
        (b.call(POOL, "swap"), True),
        (b.transaction(b.call(POOL, "swap"), successful=False), True),
        (b.upload(b"code"), False),
        (b.operation(classic=True), False),
    ],
)
def test_without_diagnostics_a_ledger_lacks_its_calls_if_it_may_have_had_any(part, lacks):
    rows = rows_of(b.Chain(diagnostics=False).add(part))
    assert (rows["contract_invocations"], rows["ledgers"][0]["lacks_invocations"]) == ([], lacks)


@pytest.mark.parametrize("kept", [0, 1])
def test_a_call_that_uses_up_its_diagnostics_hides_no_call_of_another_transaction(kept):
    greedy = b.invocation(STRANGER, "f", 5, does=[b.call(TOKEN, "g")], returns=1)
    ledger = b.Chain().add(b.transaction(greedy, diagnostics=[b.event(None, "core_metrics")]), b.call(POOL, "swap"))
    del diagnostics_of(ledger)[kept:-1]
    rows = rows_of(ledger)
    assert pick(rows["contract_invocations"], "contract_id", "args_xdr", "successful", "result_xdr") == [
        (STRANGER, wire([5]), True, b""),
        (POOL, wire([]), True, wire(None)),
    ]
    assert not rows["ledgers"][0]["lacks_invocations"]
