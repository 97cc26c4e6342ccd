"""A synthetic history with one input for each parser and version. No two fields of an event are equal."""

from sidx.testing import builders as b
from sidx_defindex import deployments as ids

FACTORY = next(iter(ids.FACTORIES))
VAULT, EARLY_VAULT = ids.VAULTS[:2]
USDC, XLM, FIXED, VARIABLE = map(b.contract, ["usdc", "xlm", "fixed", "variable"])
ALICE, BOB = b.account("alice"), b.account("bob")
ROLES = [b.account(role) for role in ["emergency", "fees", "manager", "rebalance"]]


def of_factory(name: str, **body: b.Value) -> b.Effect:
    return b.event(FACTORY, b.string("DeFindexFactory"), name, data=body)


def of_vault(name: str, vault: str = VAULT, **body: b.Value) -> b.Effect:
    return b.event(vault, b.string("DeFindexVault"), name, data=body)


def of_strategy(name: str, body: b.Value, strategy: str = FIXED) -> b.Effect:
    return b.event(strategy, b.string("BlendStrategy"), name, data=body)


def create(strategies: dict[str, list[str]]) -> b.Effect:
    assets: list[b.Value] = [
        {
            "address": asset,
            "strategies": [
                {"address": each, "name": b.string(f"strategy {place}"), "paused": place > 0}
                for place, each in enumerate(listed)
            ],
        }
        for asset, listed in strategies.items()
    ]
    return of_factory("create", assets=assets, roles=_roles(), vault_fee=b.u32(100))


def _roles() -> b.Value:
    return {b.u32(number): holder for number, holder in enumerate(ROLES)}


def stored(ordinal: int, vault: str) -> b.Effect:
    return b.storage(FACTORY, ["VaultAddressNIndexed", b.u32(ordinal)], after=vault)


def funds(asset: str, base: int, *strategies: str) -> b.Value:
    allocations: list[b.Value] = [
        {"amount": base + 3 + place, "paused": place > 0, "strategy_address": each}
        for place, each in enumerate(strategies)
    ]
    return {
        "asset": asset,
        "idle_amount": base,
        "invested_amount": base + 1,
        "total_amount": base + 2,
        "strategy_allocations": allocations,
    }


def deposit(vault: str, amounts: list[int], before: list[b.Value] | None = None) -> b.Effect:
    later: dict[str, b.Value] = (
        {} if before is None else {"total_managed_funds_before": before, "total_supply_before": 9}
    )
    return of_vault("deposit", vault, amounts=amounts, depositor=ALICE, df_tokens_minted=8, **later)


def _flows() -> list[b.Effect]:
    before = [funds(USDC, 100, FIXED, VARIABLE), funds(XLM, 200)]
    return [
        deposit(VAULT, [1, 2], before),
        deposit(EARLY_VAULT, [3]),
        of_vault(
            "withdraw",
            amounts_withdrawn=[4, 5],
            withdrawer=BOB,
            df_tokens_burned=6,
            total_managed_funds_before=before,
            total_supply_before=7,
        ),
        of_vault("dfees", distributed_fees=[[USDC, 10], [XLM, 11]]),
        of_strategy("deposit", {"amount": 20, "from": VAULT}),
        of_strategy("withdraw", {"amount": 21, "from": VAULT}),
        of_strategy("harvest", {"amount": 22, "from": BOB, "price_per_share": 23}),
        of_strategy("harvest", {"amount": 24, "from": BOB}, VARIABLE),
        b.event(VAULT, "mint", VAULT, ALICE, data=30),
        b.event(VAULT, "burn", BOB, data=31),
        b.event(VAULT, "transfer", ALICE, BOB, data=32),
        b.event(VAULT, "approve", ALICE, BOB, data=[33, b.u32(34)]),
    ]


def _rebalances() -> list[b.Effect]:
    report = {"gains_or_losses": -40, "locked_fee": 41, "prev_balance": 42}
    invested: list[b.Value] = [
        {"asset": USDC, "strategy_allocations": [None, {"amount": 45, "paused": False, "strategy_address": VARIABLE}]}
    ]
    return [
        of_vault(
            "rebalance",
            rebalance_method="unwind",
            call_params=[[FIXED, 43, VAULT], [VARIABLE, 44, VAULT]],
            report=report,
        ),
        of_vault("rebalance", rebalance_method="invest", asset_investments=invested, report=report),
        of_vault("rebalance", rebalance_method="SwapEIn", swap_args=[46, 47, [USDC, XLM], VAULT, b.u64(48)]),
        of_vault("rebalance", rebalance_method="SwapEOut", swap_args=[49, 50, [XLM, USDC], VAULT, b.u64(51)]),
    ]


def _administration() -> list[b.Effect]:
    return [
        of_factory("nadmin", new_admin=ALICE),
        of_factory("nreceiver", new_defindex_receiver=BOB),
        of_factory("n_fee", new_defindex_fee=b.u32(60)),
        of_factory("n_wasm", new_vault_wasm_hash=b"\x61" * 32),
        of_vault("rescue", amount_withdrawn=62, caller=ALICE, strategy_address=FIXED),
        *(of_vault(name, caller=ALICE, strategy_address=FIXED) for name in ["paused", "unpaused"]),
        of_vault("nreceiver", caller=ALICE, new_fee_receiver=BOB),
        of_vault("nmanager", new_manager=ROLES[2]),
        of_vault("nemanager", new_emergency_manager=ROLES[0]),
        of_vault("rbmanager", new_rebalance_manager=ROLES[3]),
        of_strategy("setkeeper", [ALICE, BOB]),
    ]


def ledgers() -> b.Chain:
    chain = b.Chain()
    names = {b.string("name"): b.string("Savings"), b.string("symbol"): b.string("SAVE")}
    call = b.call(FACTORY, "create_defindex_vault", _roles(), b.u32(100), [], b.contract("router"), names, True)
    chain.add(
        b.transaction(call, create({USDC: [FIXED, VARIABLE], XLM: []}), stored(0, VAULT)),
        b.transaction(create({XLM: []}), stored(1, EARLY_VAULT)),
        b.sighting(VAULT, ids.VAULT_WASM["current"][0]),
        b.sighting(EARLY_VAULT, ids.VAULT_WASM["early"][0]),
        b.sighting(FIXED, ids.STRATEGY_WASM["current"][0]),
    )
    for events in (_flows(), _rebalances(), _administration()):
        chain.add(*events)
    return chain
