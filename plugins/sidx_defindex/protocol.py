"""DeFindex's events. Anyone can make a vault, upgrade it and name its strategies, so only DeFindex's code counts."""

from sidx import (
    U32,
    Address,
    Bool,
    Const,
    Contracts,
    Each,
    Either,
    Entries,
    Maybe,
    OneOf,
    OrVoid,
    Protocol,
    Repeated,
    Rest,
    Seeds,
    Sequence,
    Shape,
    Str,
    String,
    With,
    Xdr,
    fields,
)
from sidx_defindex import deployments as ids
from sidx_defindex.tables import Admin, Fee, Rebalance, Share, Strategy, StrategyFlow, Vault, VaultFlow

factory = Contracts(
    "factory", "Deploys the vaults.", pubnet=list(ids.FACTORIES), by_shape=True, first_ledger=55_484_403
)
vault = Contracts(
    "vault",
    "Takes deposits, and is its own share token. Its address follows from its factory and its ordinal.",
    pubnet=ids.VAULTS,
    discovered_by=[Vault.vaults_so_far, Vault.possible_vaults],
    wasm=ids.VAULT_WASM,
)
strategy = Contracts(
    "strategy",
    "Invests one asset for any number of vaults.",
    pubnet=ids.STRATEGIES,
    discovered_by=Strategy.strategy,
    wasm=ids.STRATEGY_WASM,
)

FACTORY, VAULT = Str("DeFindexFactory"), Str("DeFindexVault")
FAMILIES = [Str("BlendStrategy"), Str("HodlStrategy"), Str("FixAprStrategy")]

HOLDERS = [Vault.emergency_manager, Vault.fee_receiver, Vault.manager, Vault.rebalance_manager]
ROLES = {Const(U32, number): holder for number, holder in enumerate(HOLDERS)}
NAMES = {Str("name"): Vault._names, Str("symbol"): Vault._symbols, ...: ...}
STRATEGIES = Each({"address": Strategy.strategy} | fields(Strategy.name, Strategy.paused))
ASSETS = Each({"address": Strategy.asset, "strategies": STRATEGIES}, index=Strategy.asset_index)
ANY_ASSETS = Each({"address": Address, "strategies": Each({"address": Address, "name": String, "paused": Bool})})
CREATION = [
    Sequence(
        factory.event(
            FACTORY, "create", data={"assets": ANY_ASSETS, "roles": {**ROLES, ...: ...}, "vault_fee": Vault.vault_fee}
        ),
        Repeated(factory.storage(["VaultAddressNIndexed", Vault._ordinals], Vault._stored)),
        # The names' place among the arguments differs between functions and between factories.
        Maybe(factory.call(Either("create_defindex_vault", "create_defindex_vault_deposit"), Rest(Either(NAMES, Xdr)))),
    ),
    Sequence(
        factory.event(FACTORY, "create", data={"assets": ASSETS, "roles": Entries(U32, Address), "vault_fee": U32}),
        Repeated(factory.storage(["VaultAddressNIndexed", U32], Strategy._stored)),
    ),
]

ALLOCATION = {
    "strategy_address": VaultFlow.strategies,
    "amount": VaultFlow.strategy_amounts_before,
    "paused": VaultFlow.strategies_paused,
}
FUNDS = {
    "asset": VaultFlow._reported,
    "idle_amount": VaultFlow.idle_before,
    "invested_amount": VaultFlow.invested_before,
    "strategy_allocations": Each(ALLOCATION),
    "total_amount": VaultFlow.total_amount_before,
}
BEFORE = {"total_managed_funds_before": Maybe(Each(FUNDS)), "total_supply_before": Maybe(VaultFlow.total_supply_before)}
AMOUNTS = Each(VaultFlow.amount, index=VaultFlow.asset_index)
FAMILY = OneOf(StrategyFlow.family, *FAMILIES)
FLOWS = [
    vault.event(
        VAULT,
        OneOf(VaultFlow.direction, "deposit"),
        data={"amounts": AMOUNTS, "depositor": VaultFlow.user, "df_tokens_minted": VaultFlow._shares, **BEFORE},
    ),
    vault.event(
        VAULT,
        OneOf(VaultFlow.direction, "withdraw"),
        data={
            "amounts_withdrawn": AMOUNTS,
            "withdrawer": VaultFlow.user,
            "df_tokens_burned": VaultFlow._shares,
            **BEFORE,
        },
    ),
    vault.event(VAULT, "dfees", data={"distributed_fees": Each([Fee.asset, Fee.amount], index=Fee.entry_index)}),
    strategy.event(
        FAMILY, OneOf(StrategyFlow.kind, "deposit", "withdraw"), data=fields(StrategyFlow.amount, StrategyFlow.from_)
    ),
    strategy.event(
        FAMILY,
        OneOf(StrategyFlow.kind, "harvest"),
        data={
            "amount": StrategyFlow.amount,
            "from": StrategyFlow.from_,
            "price_per_share": Maybe(StrategyFlow.price_per_share),
        },
    ),
    vault.event(OneOf(Share.kind, "mint"), Share.admin, Share.to, data=Share.amount),
    vault.event(OneOf(Share.kind, "burn"), Share.from_, data=Share.amount),
    vault.event(OneOf(Share.kind, "transfer"), Share.from_, Share.to, data=Share.amount),
    vault.event(OneOf(Share.kind, "approve"), Share.from_, Share.to, data=[Share.amount, Share.expiration_ledger]),
]

REPORT = {"gains_or_losses": Rebalance._gains, "locked_fee": Rebalance._fee, "prev_balance": Rebalance._balance}
UNWOUND = Each([Rebalance.strategy, Rebalance.amount, Rebalance.receiver])
PLACED = Each(OrVoid({"strategy_address": Rebalance.strategy} | fields(Rebalance.amount, Rebalance.paused)))
INVESTED = Each({"asset": Rebalance.asset, "strategy_allocations": PLACED})
SWAPPED = [
    Rebalance.amount,
    Rebalance.limit,
    [Rebalance.token_in, Rebalance.token_out],
    Rebalance.receiver,
    Rebalance.deadline,
]
METHODS: dict[tuple[str, ...], dict[str, Shape]] = {
    ("unwind",): {"call_params": UNWOUND, "report": REPORT},
    ("invest",): {"asset_investments": INVESTED, "report": REPORT},
    ("SwapEIn", "SwapEOut"): {"swap_args": SWAPPED},
}
REBALANCES = [
    vault.event(VAULT, "rebalance", data={"rebalance_method": OneOf(Rebalance.method, *methods), **keys})
    for methods, keys in METHODS.items()
]

IN_FACTORY, IN_VAULT = With(FACTORY, {Admin.layer: "factory"}), With(VAULT, {Admin.layer: "vault"})
ON_STRATEGY = {"caller": Admin.caller, "strategy_address": Admin.target}
ADMINISTRATION = [
    factory.event(IN_FACTORY, OneOf(Admin.kind, "nadmin"), data={"new_admin": Admin.target}),
    factory.event(IN_FACTORY, OneOf(Admin.kind, "nreceiver"), data={"new_defindex_receiver": Admin.target}),
    factory.event(IN_FACTORY, OneOf(Admin.kind, "n_fee"), data={"new_defindex_fee": Admin.fee}),
    factory.event(IN_FACTORY, OneOf(Admin.kind, "n_wasm"), data={"new_vault_wasm_hash": Admin.wasm_hash}),
    vault.event(IN_VAULT, OneOf(Admin.kind, "rescue"), data={"amount_withdrawn": Admin.amount, **ON_STRATEGY}),
    vault.event(IN_VAULT, OneOf(Admin.kind, "paused", "unpaused"), data=ON_STRATEGY),
    vault.event(
        IN_VAULT, OneOf(Admin.kind, "nreceiver"), data={"caller": Admin.caller, "new_fee_receiver": Admin.target}
    ),
    vault.event(IN_VAULT, OneOf(Admin.kind, "nmanager"), data={"new_manager": Admin.target}),
    vault.event(IN_VAULT, OneOf(Admin.kind, "nemanager"), data={"new_emergency_manager": Admin.target}),
    vault.event(IN_VAULT, OneOf(Admin.kind, "rbmanager"), data={"new_rebalance_manager": Admin.target}),
    strategy.event(
        Either(*FAMILIES),
        OneOf(Admin.kind, "setkeeper"),
        data=[Admin.previous, Admin.target],
        set={Admin.layer: "strategy"},
    ),
]

defindex = Protocol(
    "defindex",
    "Yield vaults made by a factory, which place their assets in strategies that lend to Blend.",
    parsers=[*CREATION, *FLOWS, *REBALANCES, *ADMINISTRATION],
    seeds=[Seeds(Strategy.strategy, Strategy.asset, pubnet=ids.STRATEGY_ASSETS.items())],
    queries={
        "Net deposits by vault, over the lake's ledgers": "SELECT contract_id AS vault, asset, "
        "sum(if(direction = 'deposit', amount, -amount)) AS net "
        "FROM defindex_vault_flows GROUP BY ALL ORDER BY net DESC",
        "Latest share price by strategy": "SELECT contract_id AS strategy, argMax(price_per_share, ledger) AS price "
        "FROM defindex_strategy_flows WHERE kind = 'harvest' GROUP BY ALL ORDER BY ALL",
    },
)
