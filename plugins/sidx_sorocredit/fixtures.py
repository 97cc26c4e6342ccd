"""A synthetic history with one input for each parser. No two fields of an event are equal."""

from sidx.testing import builders as b

MAIN = "CCG5EWFY2KCWWYYEIUMIRG6WSAQFLDR5QE5FMCWY25N36XA5GYTCPQWR"
USDC, EURC, COLLATERAL = map(b.contract, ["usdc", "eurc", "collateral"])
OWNER, KEEPER, PAYEE = map(b.account, ["owner", "keeper", "payee"])
POSITION, STATEMENT = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"


def opened(collateral: str = COLLATERAL, name: str = f"Collateral-{POSITION}") -> b.Effect:
    return b.event(MAIN, "NewCollateralContract", collateral, data=[b.string(name), OWNER])


def settled(assets: list[str], amounts: list[int]) -> b.Effect:
    legs = range(len(assets))
    unnamed: list[b.Value] = [
        [30 + leg for leg in legs],
        [b.u32(40 + leg) for leg in legs],
        50,
        [60 + leg for leg in legs],
    ]
    return b.event(
        MAIN,
        "Liquidation",
        COLLATERAL,
        b.string(POSITION),
        b.string(STATEMENT),
        data=[KEEPER, assets, amounts, *unnamed],
    )


def withdrawn(collateral: str = COLLATERAL, emitter: str = MAIN) -> b.Effect:
    return b.event(emitter, "Withdrawal", collateral, data=[USDC, PAYEE, 70])


def ledgers() -> b.Chain:
    chain = b.Chain()
    chain.add(
        b.event(MAIN, "BeaconUpdated", data=[None, b.contract("beacon")]),
        b.event(MAIN, "TreasuryUpdated", data=[KEEPER, PAYEE]),
        b.event(MAIN, "CollateralHashUpdated", data=[b"\x01" * 32, b"\x02" * 32]),
        b.event(MAIN, "SupportedAssetAdded", USDC, data=[None, None, None, None, None, 5, 6]),
        opened(),
    )
    chain.add(
        b.event(MAIN, "StatementPublished", b.string(STATEMENT), b.string(POSITION), data=[10, COLLATERAL, b.u64(11)])
    )
    chain.add(settled([USDC, EURC], [20, 21]), withdrawn())
    return chain
