"""Storage parsers: keys of any constant, removals, and the value before."""

from itertools import pairwise

import pytest
from stellar_sdk import scval

from sidx import (
    I128,
    U32,
    Address,
    Bool,
    Bytes,
    Const,
    Contracts,
    Ignored,
    Maybe,
    Protocol,
    Row,
    Sequence,
    Symbol,
    fields,
)
from sidx.testing import builders as b
from tests.patterns.generated import to_map

BANK, ALICE, BOB, CODE = b.contract("bank"), b.account("alice"), b.account("bob"), b.wasm_hash(1)
bank = Contracts("bank", pubnet=[BANK])


class Vault(Row, table="bank_vaults"):
    owner = Address()
    debt = I128()
    old_debt = I128(optional=True)


class Fee(Row, table="bank_fees"):
    fee = I128(optional=True)
    old_fee = I128(optional=True)


class Name(Row, table="bank_names"):
    name = Symbol()


def vault(owner, before, after):
    return b.storage(BANK, ["Vault", owner], before, after)


def settings(before, after):
    before, after = (to_map((b.val([key]), b.val(each[key])) for key in sorted(each)) for each in (before, after))
    return b.instance_storage(BANK, CODE, before, after)


def backfill(lake, *parsers):
    lake.backfill(Protocol("bank", parsers=parsers), force=True)
    return lake.rows("decode_failures", "ledger, reason")


def test_a_removal_is_a_failure_until_a_parser_reads_it(lake):
    for change in [vault(ALICE, None, 400), vault(ALICE, 400, 500), vault(BOB, None, 100), vault(ALICE, 500, None)]:
        lake.chain.add(change, b.storage(BANK, "Other", 1, None))
    lake.load()
    key = ["Vault", Vault.owner]
    changed = bank.storage(key, Vault.debt, before=Maybe(Vault.old_debt))
    assert backfill(lake, changed) == [(103, "unread_removal")]
    assert lake.db.rows("SELECT body_xdr FROM decode_failures", binary=True) == [(b.val(500).to_xdr_bytes(),)]

    assert backfill(lake, changed, bank.removal(key, Vault.old_debt, set={Vault.debt: 0})) == []
    assert lake.rows("bank_vaults", "debt, old_debt") == [(400, None), (500, 400), (100, None), (0, 500)]
    latest = "SELECT sum(last) FROM (SELECT argMax(debt, ledger) AS last FROM bank_vaults GROUP BY owner)"
    assert lake.db.rows(latest) == [(100,)]

    assert backfill(lake, changed, bank.removal(["Vault", Address], into=Ignored)) == []


def test_a_removal_is_a_step_of_a_sequence(lake):
    lake.chain.add(b.transaction(b.event(BANK, "closed", ALICE), vault(ALICE, 500, None)))
    lake.load()
    closed = Sequence(bank.event("closed", Vault.owner), bank.removal(["Vault", Address], Vault.debt))
    assert (backfill(lake, closed), lake.rows("bank_vaults", "debt")) == ([], [500])


def test_an_instance_that_loses_or_garbles_a_key_is_a_failure_whatever_other_tables_read(lake):
    states = [{}, {"Name": "a"}, {"Name": "a", "Fee": 3}, {"Name": "a"}, {"Name": "a", "Fee": "x"}, {}]
    for before, after in pairwise(states):
        lake.chain.add(settings(before, after))
    lake.load()
    failures = backfill(lake, bank.instance({("Fee",): Fee.fee}), bank.instance({("Name",): Name.name}))
    assert failures == [(102, "unread_removal"), (103, "wrong_shape"), (104, "unread_removal")]
    assert lake.rows("bank_fees", "fee") == [3]

    failures = backfill(lake, bank.instance({("Fee",): Maybe(Fee.fee)}, before={("Fee",): Maybe(Fee.old_fee)}))
    assert failures == [(103, "wrong_shape"), (104, "wrong_shape")]
    assert lake.rows("bank_fees", "fee, old_fee") == [(None, None), (3, None), (None, 3)]


KEYS = [  # In the host's order.
    (Const(Bool, True), True),
    (None, scval.to_void()),
    (Const(Bytes, b"aaaaa"), b"aaaaa"),
    (Const(Bytes, b"b"), b"b"),
    ("fee", "fee"),
    (("Farm",), ["Farm"]),
    (("Farm", Const(U32, 2)), ["Farm", b.u32(2)]),
    (("FarmIndex",), ["FarmIndex"]),
    (("Z",), ["Z"]),
    (Const({"a": ["B"]}), {"a": ["B"]}),
]


@pytest.mark.parametrize("others", [{}, {...: ...}])
def test_any_constant_is_a_key(lake, others):
    lake.chain.add(b.event(BANK, "set", data=to_map((b.val(key), b.val(n)) for n, (_, key) in enumerate(KEYS))))
    lake.load()
    shape = {key: I128 for key, _ in KEYS[::-1][: -1 if others else None]} | {("FarmIndex",): Fee.old_fee}
    assert backfill(lake, bank.event("set", data=shape | fields(Fee.fee) | others)) == []
    assert lake.rows("bank_fees", "fee, old_fee") == [(4, 7)]
