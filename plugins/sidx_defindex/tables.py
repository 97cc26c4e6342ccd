"""DeFindex's tables. Vaults, strategies and Blend each report the same money, so never add their rows up."""

from sidx import I128, U32, U64, Address, Array, Bool, Bytes, Lookup, Row, String, Symbol, sql_case
from sidx_defindex.deployments import FACTORIES, STRATEGIES

# Of several vaults stored in one operation, a `create` does not say which is its own.
ONLY_VAULT = "if(length(_stored) = 1, _stored[1], NULL)"
NTH_VAULT = (
    "n -> contract_address(contract_id, concat(reverse(reinterpretAsFixedString(toUInt32(n))), repeat('\\0', 28)))"
)
# The bound keeps a wild ordinal from exhausting memory. A vault beyond it is still found where it is stored.
VAULTS_SO_FAR = f"arrayDistinct(arrayConcat(arrayMap({NTH_VAULT}, range(least(arrayMax(_ordinals), 10000))), _stored))"
OPERATION_ID = "bitShiftLeft(toUInt64(ledger), 32) + tx_index * 4096 + op_index"
# Without storage nothing tells how many vaults there are. Only the factory can deploy at these addresses, so watching
# those that are not used yet admits no stranger. One row lists them, since each would take milliseconds to.
HORIZON = f"8 * ifNull({sql_case('contract_id', FACTORIES)}, 256)"
POSSIBLE_VAULTS = f"arrayMap({NTH_VAULT}, range(if(ifNull(_latest = {OPERATION_ID}, 0), {HORIZON}, 0)))"
# A vault asks a strategy for its asset, and code that nobody knows can answer anything.
STRATEGY_ASSET = f"if(kind != 'harvest' AND (version IS NOT NULL OR contract_id IN {STRATEGIES}), _held, NULL)"


def once(column: str, doc: str) -> I128:
    """A figure of the whole event, on its first row alone, so that a sum counts it once."""
    return I128(doc, optional=True, sql=f"if(item_index = 0, {column}, NULL)")


class Strategy(Row, table="defindex_vault_strategies"):
    """One strategy for one asset of a new vault. Anyone may make a vault, and name any contract as its strategy."""

    _stored = Array(Address())
    vault = Address("As in defindex_vaults.", optional=True, sql=ONLY_VAULT)
    asset_index = U32(optional=True)
    asset = Address(optional=True)
    strategy = Address("NULL for an asset that has none.", optional=True)
    name = String(optional=True)
    paused = Bool(optional=True)
    unnumbered_operation = U64(
        "The operation's ID, where the lake lacks the storage that numbers its vault.",
        optional=True,
        sql=f"if(empty(_stored), {OPERATION_ID}, NULL)",
    )


class Vault(Row, table="defindex_vaults"):
    """A vault made by the factory `contract_id`. Which vault it is, only the factory's storage tells."""

    _ordinals = Array(U32())
    _stored = Array(Address())
    _names = Array(String(optional=True))
    _symbols = Array(String(optional=True))
    ordinal = U32(
        "From 0. NULL where the lake lacks storage, or one operation made several.",
        optional=True,
        sql="if(length(_ordinals) = 1, _ordinals[1], NULL)",
    )
    vault = Address("NULL where the ordinal is.", optional=True, sql=ONLY_VAULT)
    name = String(
        "Known where the factory was called directly.",
        optional=True,
        sql="arrayFirst(each -> each IS NOT NULL, _names)",
    )
    symbol = String(optional=True, sql="arrayFirst(each -> each IS NOT NULL, _symbols)")
    vault_fee = U32("Basis points.")
    emergency_manager = Address()
    fee_receiver = Address()
    manager = Address()
    rebalance_manager = Address()
    vaults_so_far = Array(Address(), "All that the factory has made, by their computed addresses.", sql=VAULTS_SO_FAR)
    _latest = Lookup(Strategy.unnumbered_operation, contract_id="contract_id")
    possible_vaults = Array(
        Address(),
        "On a factory's latest row, if it lacks storage: its first 2,048 addresses, or a retired one's 64.",
        sql=POSSIBLE_VAULTS,
    )


class VaultFlow(Row, table="defindex_vault_flows"):
    """One asset of a deposit into, or a withdrawal from, the vault `contract_id`. Only these rows name the end user."""

    direction = Symbol("deposit or withdraw.")
    user = Address()
    asset_index = U32(optional=True)
    _reported = Address(optional=True)
    _declared = Lookup(Strategy.asset, vault="contract_id", asset_index="asset_index")
    asset = Address(
        "For an early vault, known only if its creation is.", optional=True, sql="coalesce(_reported, _declared)"
    )
    amount = I128("In the asset's own decimals.", optional=True)
    _shares = I128()
    df_tokens = once("_shares", "Shares minted or burnt for all assets together, on the event's first row.")
    total_supply_before = I128("Shares. Early vaults report neither this nor what follows.", optional=True)
    total_amount_before = I128("Of the asset, idle and invested.", optional=True)
    idle_before = I128(optional=True)
    invested_before = I128(optional=True)
    strategies = Array(Address())
    strategy_amounts_before = Array(I128())
    strategies_paused = Array(Bool())


class StrategyFlow(Row, table="defindex_strategy_flows"):
    """A movement in the strategy `contract_id`."""

    kind = Symbol("deposit, withdraw or harvest.")
    family = Symbol("BlendStrategy, HodlStrategy or FixAprStrategy.")
    from_ = Address("Usually a vault. For a harvest, the keeper.")
    _held = Lookup(Strategy.asset, strategy="contract_id")
    asset = Address(
        "NULL for a harvest, and for an unlisted strategy of unknown code.", optional=True, sql=STRATEGY_ASSET
    )
    amount = I128("Of the asset. For a harvest it is the reward claimed: BLND, for a Blend strategy.")
    price_per_share = I128("Of the asset, for 10^12 shares.", optional=True)


class Rebalance(Row, table="defindex_rebalances"):
    """One move of a vault's funds: out of a strategy, into one, or through a swap."""

    method = Symbol("unwind, invest, SwapEIn or SwapEOut.")
    asset = Address("What was invested.", optional=True)
    strategy = Address("NULL for a swap, and for a strategy that an investment passed over.", optional=True)
    paused = Bool(optional=True)
    amount = I128("For a swap, its exact side: token_in for SwapEIn, token_out for SwapEOut.", optional=True)
    token_in = Address(optional=True)
    token_out = Address(optional=True)
    limit = I128("The least out or the most in. What was really swapped is in Soroswap's events.", optional=True)
    deadline = U64("Unix seconds.", optional=True)
    receiver = Address("The vault.", optional=True)
    _gains, _fee, _balance = I128(optional=True), I128(optional=True), I128(optional=True)
    gains_or_losses = once("_gains", "On the event's first row.")
    locked_fee = once("_fee", "Likewise.")
    prev_balance = once("_balance", "Likewise.")


class Fee(Row, table="defindex_fees"):
    """Fees that a vault paid out in one asset, to all receivers together. Those paid in a rebalance have no row."""

    entry_index = U32("NULL, like the rest, where there was nothing to pay.", optional=True)
    asset = Address(optional=True)
    amount = I128(optional=True)


class Share(Row, table="defindex_share_events"):
    """A movement of a vault's own token. The first deposit also mints 1,000 units to the vault itself."""

    kind = Symbol("mint, burn, transfer or approve.")
    admin = Address("Who minted.", optional=True)
    from_ = Address(optional=True)
    to = Address("For an approval, the spender.", optional=True)
    amount = I128()
    expiration_ledger = U32(optional=True)


class Admin(Row, table="defindex_admin"):
    """A change to a role or a setting. A rescue also pauses its strategy, with no `paused` row."""

    layer = Symbol("factory, vault or strategy.")
    kind = Symbol("The event's name.")
    caller = Address(optional=True)
    target = Address("The role's new holder, or the strategy.", optional=True)
    previous = Address("The keeper that was replaced.", optional=True)
    amount = I128("What was rescued.", optional=True)
    fee = U32("Basis points.", optional=True)
    wasm_hash = Bytes("The code of future vaults.", size=32, optional=True)
