"""Each way in which an input is refused, and that a refusal leaves nothing behind."""

import copy
from datetime import UTC, datetime

import pytest
from stellar_sdk import xdr

from sidx.testing import builders as b
from sidx_decoders.errors import WireError
from sidx_decoders.stellar.ledger import Scanner, columns, marks, program, schema
from tests.support.random_xdr import word
from tests.support.sdk_rows import expected_rows, taken_rows

TOKEN = b.contract("token")
BODY = b.val("needle").to_xdr_bytes()


def chain_of(count, **options):
    chain = b.Chain(**options)
    for _ in range(count):
        chain.add(*[b.transaction(b.call(TOKEN, "mint", n), b.event(TOKEN, "mint", data="needle")) for n in range(3)])
    return chain


CHAIN = chain_of(3, diagnostics=False)
GOOD = b.batch_bytes(CHAIN)


def with_last(old, new):
    return new.join(GOOD.rsplit(old, 1))


def nested(depth):
    return with_last(BODY, (word(xdr.SCValType.SCV_VEC) + word(1) + word(1)) * depth + BODY)


def without_first(part):
    ledger = copy.deepcopy(CHAIN[0])
    del part(ledger.meta.v2)[0]
    return b.batch_bytes([ledger])


def clusters(meta):
    return meta.tx_set.v1_tx_set.phases[1].parallel_txs_component.execution_stages[0].parallel_tx_execution_stage


REFUSALS = {
    "empty": (b"", "cut short"),
    "truncated": (GOOD[:-4], "cut short"),
    "truncated in a word": (GOOD[:-1], "cut short"),
    "a byte too many": (GOOD + b"\0", f"goes on after its end at byte {len(GOOD)}"),
    "a word too many": (GOOD + bytes(4), "goes on after its end"),
    "huge count": (GOOD[:8] + word(-1) + GOOD[12:], "cut short"),
    "huge string": (with_last(BODY, word(xdr.SCValType.SCV_STRING) + word(-1)), "cut short"),
    "long symbol": (with_last(BODY, BODY[:4] + word(36) + bytes(36)), "over its limit"),
    "padding": (with_last(BODY, BODY[:-1] + b"!"), "padding"),
    "new ledger version": (GOOD[:12] + word(3) + GOOD[16:], "newer protocol: unknown variant at byte 12$"),
    "bool of two": (with_last(BODY, word(xdr.SCValType.SCV_BOOL) + word(2)), "unknown variant"),
    "too deep": (nested(513), "nested more than 512 deep"),
    "far too deep": (nested(100_000), "nested more than 512 deep"),
    "header": (with_last(bytes.fromhex(CHAIN[2].hash), bytes(32)), "ledger 1002 is damaged: its header"),
    "close time": (b.batch_bytes(chain_of(1, start_time=datetime(2107, 1, 1, tzinfo=UTC))), "after the year 2106"),
    "network": (b.batch_bytes(chain_of(1, passphrase=b.TESTNET)), "ledger 1000 is of another network.*Public Global"),
    "result": (with_last(bytes.fromhex(CHAIN[2].tx_hashes[0]), bytes(32)), "ledger 1002 is damaged: its transactions"),
    "lost result": (without_first(lambda meta: meta.tx_processing), "do not match their results"),
    "lost envelope": (without_first(clusters), "do not match their results"),
    "gap in a batch": (b.batch_bytes([CHAIN[0], CHAIN[2]]), "not those that it names"),
    "batch start": (word(999) + GOOD[4:], "not those that it names"),
    "batch end": (GOOD[:4] + word(1003) + GOOD[8:], "not those that it names"),
    "empty batch": (bytes(12), "not those that it names"),
}


def assert_refused_without_trace(data, message):
    scanner = Scanner(b.PUBNET)
    scanner.add(b.batch_bytes(CHAIN[:1]), batch=True)
    with pytest.raises(WireError, match=message):
        scanner.add(data, batch=True)
    scanner.add(b.batch_bytes(CHAIN[1:]), batch=True)
    assert taken_rows(scanner) == expected_rows([ledger.meta for ledger in CHAIN], b.PUBNET)


@pytest.mark.parametrize("case", REFUSALS)
def test_refusal(case):
    assert_refused_without_trace(*REFUSALS[case])


def test_rows_past_the_size_of_a_column_are_refused(monkeypatch):
    monkeypatch.setattr(columns, "MAX_COLUMN_SIZE", 50_000)
    repeated_arguments = b.transaction(b.call(TOKEN, "mint", bytes(1000)), *[b.event(TOKEN)] * 100)
    assert_refused_without_trace(b.batch_bytes([b.Chain().add(repeated_arguments)]), "more than 2 GiB of rows")


def test_every_truncation_is_refused():
    scanner, data = Scanner(b.PUBNET), CHAIN[0].meta.to_xdr_bytes()
    for size in range(len(data)):
        with pytest.raises(WireError, match="cut short"):
            scanner.add(memoryview(data)[:size], batch=False)


def test_a_value_nested_512_deep_is_kept():
    scanner = Scanner(b.PUBNET)
    scanner.add(nested(512), batch=True)
    assert len(taken_rows(scanner)["soroban_events"][-1]["body_xdr"]) == 512 * 12 + len(BODY)


def test_classic_transactions_prove_the_network_too():
    ledger = b.Chain(passphrase=b.TESTNET).add(b.operation(classic=True))
    assert_refused_without_trace(b.batch_bytes([ledger]), "another network")


@pytest.mark.parametrize("name", marks.KNOWN_VERSIONS)
def test_the_sdk_defines_no_version_that_the_rules_would_refuse(name):
    definition = schema.stellar_schema()[name]
    union = definition.fields[-1].type if isinstance(definition, schema.Struct) else definition
    assert {schema.stellar_schema().value(arm.case) for arm in union.arms} == set(marks.KNOWN_VERSIONS[name])


def test_a_version_that_only_the_sdk_knows_is_not_walked(monkeypatch):
    monkeypatch.setitem(marks.KNOWN_VERSIONS, "TransactionMeta", range(4))
    [versions] = program.Program(schema.stellar_schema()).steps("TransactionMeta")
    assert [version for version, _ in versions.arms] == [0, 1, 2, 3]


def test_a_rule_for_a_field_that_the_sdk_lacks_is_an_error():
    rules = {f"LedgerHeader.{field}": marks.Rule(marks.Mark.SEQUENCE) for field in ("ledgerSeq", "renamed")}
    ledger_program = program.Program(schema.stellar_schema())
    ledger_program.steps("LedgerHeader", rules)
    with pytest.raises(LookupError, match=r"have no LedgerHeader\.renamed$"):
        ledger_program.require_use_of(rules)
