"""Many rows reach the engine in the order of their table's key."""

from operator import itemgetter

import pytest

from sidx.chains.stellar.chain import STELLAR
from sidx.testing import builders as b
from sidx_decoders.stellar.ledger import Scanner, columns
from tests.scanner.test_real_ledgers import read
from tests.shared import LEDGERS, needs_shared
from tests.support.sdk_rows import taken_rows

ORDER = {table.name: table.order_by for table in STELLAR.tables}
BY_ADDRESS = [name for name, key in ORDER.items() if key[0] in ("contract_id", "holder")]


@pytest.fixture(autouse=True)
def _sort_any_number(monkeypatch):
    monkeypatch.setattr(columns, "FEWEST_SORTED", 1)


def rows_of(batches, order=None):
    scanner = Scanner(b.PUBNET, order=order)
    for batch in batches:
        scanner.add(batch, batch=True)
    return taken_rows(scanner)


def require_sorted(batches, tables):
    plain, found = rows_of(batches), rows_of(batches, ORDER)
    expected = {name: sorted(plain[name], key=itemgetter(*ORDER[name])) for name in BY_ADDRESS}
    assert found == plain | expected
    assert [name for name in tables if expected[name] == plain[name]] == [], "these were in order anyway"


def test_whole_rows_move_with_their_lists_and_nulls():
    chain = b.Chain(first=100)
    for ledger in range(3):
        contracts = [b.contract((ledger + number) % 7) for number in range(7)]
        paid = [
            b.transaction(
                b.call(contract, "pay", number),
                b.event(contract, *range(number), data="x" * number),
                b.storage(contract, "key", before=number or None, after=ledger + 9),
                fee=9,
                refund=2,
            )
            for number, contract in enumerate(contracts)
        ]
        chain.add(*paid, b.event(None), b.event(contracts[0], "classic"))
    require_sorted([b.batch_bytes(chain)], ["soroban_events", "contract_calls", "contract_storage"])


def test_keys_that_do_not_fit_one_number_lose_no_row():
    events = [b.event(b.contract(number), number) for number in range(300)]
    ledgers = [b.Chain(first=first).add(b.transaction(*events, fee=9, refund=2)) for first in (4_000_000_000, 2)]
    plain, found = (rows_of([b.batch_bytes([each]) for each in ledgers], order) for order in (None, ORDER))
    assert found["soroban_events"] == sorted(plain["soroban_events"], key=itemgetter("contract_id", "ledger"))


@needs_shared
def test_real_ledgers():
    paths = sorted(LEDGERS.glob("pubnet/*.xdr.zst"), reverse=True)[-4:]
    require_sorted(list(map(read, paths)), ["balance_changes", "soroban_events", "contract_invocations"])
