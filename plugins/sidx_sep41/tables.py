"""Token events and storage. In every table `contract_id` is the token."""

from sidx import I128, U32, Address, Bool, Row, String, Symbol, sql_case
from sidx_sep41.deployments import ASSETS

IS_SAC = "ifNull(asset_contract(_asset) = contract_id, false)"
# Most movements are of the main assets, whose addresses need no hashing.
IS_MAIN_OR_SAC = f"if({sql_case('contract_id', ASSETS)} = _asset, true, {IS_SAC})"
# Before CAP-67 a payment from or to an asset's issuer was a `transfer`, though it changed the supply. The rare
# condition comes first, so that the others are seldom evaluated.
KIND = """if(ifNull(endsWith(_asset, _from) != endsWith(_asset, _to), false) AND _kind = 'transfer' AND _is_sac,
    if(endsWith(_asset, _from), 'mint', 'burn'), _kind)"""


def asset_columns(is_sac: str = IS_SAC) -> tuple[Bool, Symbol, String]:
    """Any contract can put any text in its last topic, so `asset` holds it only once the address has proven it."""
    return (
        Bool("Whether the emitter is proven to be a classic asset's own contract.", sql=is_sac),
        Symbol("`native` or `CODE:ISSUER`, where is_sac.", optional=True, sql="if(is_sac, _asset, NULL)"),
        String("An asset that the emitter named, and is not.", optional=True, sql="if(is_sac, NULL, _asset)"),
    )


class Movement(Row, table="sep41_movements"):
    """Tokens moved, made or destroyed. Supply is mint less burn and clawback. Classic trades are pairs of transfers."""

    _kind, _from, _to, _asset = Symbol(), Address(optional=True), Address(optional=True), String(optional=True)
    _is_sac = Bool(sql=IS_MAIN_OR_SAC)
    kind = Symbol(
        "transfer, mint, burn or clawback. What an issuer sends is a mint, and what it gets a burn.", sql=KIND
    )
    from_ = Address("NULL for a mint.", optional=True, sql="if(kind = 'mint', NULL, _from)")
    to = Address("NULL for a burn or a clawback.", optional=True, sql="if(kind = 'burn', NULL, _to)")
    admin = Address("In the older form of mint and clawback.", optional=True)
    amount = I128("7 decimals where is_sac. From another contract it may be an NFT's ID: the shape cannot tell.")
    to_muxed_id = String("A muxed recipient's ID or the memo: in decimal, as text, or in hex.", optional=True)
    to_muxed_id_type = Symbol("u64, string or bytes.", optional=True)
    is_sac, asset, claimed_asset = asset_columns("_is_sac")


class Approval(Row, table="sep41_approvals"):
    """An allowance, which replaces the one before. Spending it is a plain transfer that does not name the spender."""

    from_ = Address()
    spender = Address()
    amount = I128("In the token's base units.")
    live_until_ledger = U32()
    _asset = String(optional=True)
    is_sac, asset, claimed_asset = asset_columns()


class Admin(Row, table="sep41_admin_events"):
    """A change to a classic asset's admin, or to a holder's authorisation."""

    kind = Symbol("set_admin or set_authorized.")
    admin = Address("Who made the change, where the event says.", optional=True)
    id = Address("The holder.", optional=True)
    authorized = Bool(optional=True)
    new_admin = Address(optional=True)
    _asset = String(optional=True)
    is_sac, asset, claimed_asset = asset_columns()


class Fee(Row, table="sep41_tx_fees", where="is_sac"):
    """A transaction's fee or its refund, also where it failed. The sum for a `tx_hash` is the net fee."""

    from_ = Address("Who paid.")
    amount = I128("In stroops. A refund is negative.")
    stage = Symbol(
        "before_all_txs for the charge; after_tx, or from protocol 23 after_all_txs, for a refund.",
        sql="multiIf(tx_index = 0, 'before_all_txs', op_index = 4095, 'after_tx', 'after_all_txs')",
    )
    is_sac = Bool(
        "Always true: only the native asset's contract reports fees.", sql="contract_id = asset_contract('native')"
    )


class StoredBalance(Row, table="sep41_balance_entries"):
    """A balance in a token's own storage: any holder's of a custom token, and a contract's of a classic asset."""

    holder = Address()
    amount = I128("In the token's base units.")
    authorized = Bool("For a classic asset, whether the holder may use it.", optional=True)


class Metadata(Row, table="sep41_metadata_entries", where="is_sac OR _named IS NULL"):
    """What a token says of itself. Any symbol can be taken, but a contract that poses as a classic asset has no row."""

    name = String()
    symbol = String()
    decimals = U32()
    _named = Address(optional=True, sql="asset_contract(name)")
    is_sac = Bool(
        "Whether it is proven to be the contract of the classic asset that `name` spells.",
        sql="ifNull(_named = contract_id, false)",
    )
