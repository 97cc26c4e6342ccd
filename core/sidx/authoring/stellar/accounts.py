"""What the lake holds of one Stellar account."""

from decimal import Decimal

from sidx.authoring.sampling import counts, rows_of, selected, selected_in_base
from sidx.authoring.toolkits import Account, Balance
from sidx.chains.stellar.datasets import balance_changes, calls, trades, transactions
from sidx.database import quote
from sidx.lake.state import Lake
from sidx.store import Store

_DECIMALS = 7


def account(db: Store, address: str) -> Account:
    lake, own = Lake.read(db), quote(address)

    def sent(columns: str, condition: str = f"source = {own}") -> list[str]:
        return selected(lake, transactions.TABLE.storage, columns, condition)

    fees = rows_of(db, "SELECT sum(fee) FROM {} HAVING count() > 0", sent("fee", f"fee_payer = {own}"))
    outcomes, called = counts(db, sent("result AS label")), {}
    for places in sent("ledger, tx_index") if outcomes else []:
        label = "concat(contract_id, '  ', function, if(successful, '', ', failed')) AS label"
        called = counts(db, selected(lake, calls.TABLE.storage, label, f"(ledger, tx_index) IN ({places})"))
    is_taker = f"trader = {own}"
    sides = f"if({is_taker}, (asset_sold, asset_bought), (asset_bought, asset_sold))"
    trade = f"concat({sides}.1, ' for ', {sides}.2) AS label"
    return Account(
        address,
        transactions=outcomes,
        fees=f"{_whole_units(fees[0][0]):f} XLM" if fees else None,
        operations=counts(db, sent("arrayJoin(operation_types) AS label", f"source = {own} AND successful")),
        calls=called,
        trades=counts(db, selected(lake, trades.TABLE.storage, trade, f"({is_taker} OR maker = {own})")),
        balances=_balances(db, lake, own),
    )


def _balances(db: Store, lake: Lake, holder: str) -> list[Balance]:
    wanted = lake, balance_changes.TABLE.storage, "asset, after, ledger, change_index", f"holder = {holder}"
    latest = "SELECT asset, argMax(tuple(after), (ledger, change_index)).1, max(ledger) FROM {} GROUP BY asset"
    rows = rows_of(db, f"{latest} ORDER BY asset != 'native', asset", selected(*wanted) + selected_in_base(*wanted))
    return [Balance(asset, None if after is None else _whole_units(after), ledger) for asset, after, ledger in rows]


def _whole_units(amount: int) -> Decimal:
    return Decimal(amount).scaleb(-_DECIMALS)
