"""What Blend's pools keep in storage: reserves, their settings, and the users' positions."""

from sidx import I128, U32, U64, Address, Array, Bool, Contracts, Entries, Latest, Maybe, Row, Step, String, fields


class ReserveState(Row, table="blend_reserve_changes"):
    """A reserve after an operation that used it. Interest is accrued up to `last_time`."""

    asset = Address()
    b_supply = I128("All bTokens: the shares of suppliers, with collateral.")
    b_rate = I128("The asset per bToken, with 9 decimals in v1 and 12 in v2.")
    d_supply = I128("All dTokens: the shares of debt.")
    d_rate = I128("The asset per dToken, with the same decimals.")
    ir_mod = I128("Scales the interest curve. It has 9 decimals in v1 and 7 in v2.")
    backstop_credit = I128("Interest that is owed to the backstop.")
    last_time = U64("Unix seconds.")
    supplied = I128(
        "In the asset's base units. NULL where the pool's version is not known.",
        optional=True,
        sql="intDiv(b_supply * b_rate, multiIf(version = 'v1', 1000000000, version = 'v2', 1000000000000, NULL))",
    )
    borrowed = I128(
        "The same, rounded up as the pool does.",
        optional=True,
        sql="intDiv(d_supply * d_rate - 1, multiIf(version = 'v1', 1000000000, version = 'v2', 1000000000000, NULL))"
        " + (d_supply * d_rate > 0)",
    )


class ReserveSetting(Row, table="blend_reserve_setting_changes"):
    """The settings in force for each reserve. Factors and rates have 7 decimals."""

    asset = Address()
    index = U32("Its place in the pool, by which positions name it.")
    decimals = U32()
    c_factor = U32("The part of its value that counts as collateral.")
    l_factor = U32("What its value is divided by as debt.")
    util = U32("The target utilization.")
    max_util = U32()
    r_base, r_one, r_two, r_three = U32(), U32(), U32(), U32()
    reactivity = U32()
    supply_cap = I128("From v2.", optional=True)
    enabled = Bool("From v2.", optional=True)


class PoolSetting(Row, table="blend_pool_setting_changes"):
    """The settings in force for each pool."""

    name = String()
    oracle = Address()
    backstop_take_rate = U32("The backstop's part of the interest, with 7 decimals.")
    status = U32("0 and 1 are active, 2 and 3 on ice, 4 and 5 frozen, and 6 is being set up.")


class Deployed(Row, table="blend_deployed_pool_changes"):
    """The pools that each factory says it has made. One that is not in blend_pool_settings is not watched."""

    pool = Address()


class Holdings(Row, table="blend_stored_position_changes"):
    """Each user's shares as stored, by the reserves' indexes. blend_current_positions is easier to read."""

    user = Address()
    supply_indexes, supply_shares = Array(U32()), Array(I128())
    collateral_indexes, collateral_shares = Array(U32()), Array(I128())
    debt_indexes, debt_shares = Array(U32()), Array(I128())


def storage_parsers(factory: Contracts, pool: Contracts) -> list[Step]:
    state, setting = ReserveState, ReserveSetting
    data = fields(state.b_supply, state.b_rate, state.d_supply, state.d_rate)
    data |= fields(state.ir_mod, state.backstop_credit, state.last_time)
    config = fields(setting.index, setting.decimals, setting.c_factor, setting.l_factor, setting.util, setting.max_util)
    config |= fields(setting.r_base, setting.r_one, setting.r_two, setting.r_three, setting.reactivity)
    config |= {"supply_cap": Maybe(setting.supply_cap), "enabled": Maybe(setting.enabled)}
    terms = fields(PoolSetting.oracle, PoolSetting.status) | {"bstop_rate": PoolSetting.backstop_take_rate}
    positions = {
        "supply": Entries(Holdings.supply_indexes, Holdings.supply_shares),
        "collateral": Entries(Holdings.collateral_indexes, Holdings.collateral_shares),
        "liabilities": Entries(Holdings.debt_indexes, Holdings.debt_shares),
    }
    return [
        pool.storage(["ResData", state.asset], data),
        pool.storage(["ResConfig", setting.asset], config),
        pool.storage(["Positions", Holdings.user], positions),
        pool.instance({"Name": PoolSetting.name, "Config": {**terms, ...: ...}}),
        factory.storage(["Contracts", Deployed.pool], Bool),
    ]


LATEST = [
    Latest("blend_reserve_states", ReserveState, ReserveState.asset, "Each reserve as it was last stored."),
    Latest("blend_reserve_settings", ReserveSetting, ReserveSetting.asset, history=False),
    Latest("blend_pool_settings", PoolSetting, history=False),
    Latest("blend_deployed_pools", Deployed, Deployed.pool, history=False),
    Latest("blend_stored_positions", Holdings, Holdings.user, history=False),
]
