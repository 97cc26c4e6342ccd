"""Band's reference contract: USD rates pushed by relayers. It emits no events, so calls and storage are read."""

from functools import partial

from sidx import (
    U32,
    U64,
    Address,
    Array,
    Bool,
    Bytes,
    Contracts,
    Contribution,
    Each,
    OneOf,
    OraclePrice,
    Protocol,
    Repeated,
    Rest,
    Row,
    Sequence,
    Symbol,
    fields,
    hookimpl,
)


class Rate(Row, table="band_rates"):
    """A rate submitted in a call, which the contract may have ignored. An empty call is a row with no symbol."""

    function = Symbol("relay, or the admin's force_relay.")
    from_ = Address("The relayer.", optional=True)
    symbol = Symbol(optional=True)
    rate = U64("USD per unit, with 9 decimals.", optional=True)
    resolve_time = U64("Unix seconds, as the relayer gave them.")
    request_id = U64("Band's request, shared by the call's rates.")
    _symbols, _rates, _times, _requests = Array(Symbol()), Array(U64()), Array(U64()), Array(U64())
    applied = Bool(
        "Whether the operation changed the stored rate to this one.",
        optional=True,
        sql="""if(symbol IS NULL, NULL, has(
            arrayZip(_symbols, _rates, _times, _requests), (symbol, rate, resolve_time, request_id)
        ))""",
    )


class Stored(Row, table="band_stored_rates"):
    """A rate that took effect, or one that was delisted. It is whole in a lake without invocations too."""

    symbol = Symbol()
    rate = U64("USD per unit, with 9 decimals. NULL, like the rest, for a delisting.", optional=True)
    resolve_time = U64("Unix seconds, as the relayer gave them.", optional=True)
    request_id = U64("Band's request.", optional=True)


class Admin(Row, table="band_admin_calls"):
    """A call that changed the contract's settings."""

    function = Symbol("init, transfer_admin, add_relayers, remove_relayers, delist, update_ttl_config or upgrade.")
    admin = Address("The new admin, who also becomes a relayer.", optional=True)
    addresses = Array(Address(), "The relayers added or removed.")
    symbols = Array(Symbol(), "Those delisted.")
    ttl_config = Array(U32(), "The four lifetime settings, in the call's order.")
    wasm_hash = Bytes("The new code.", size=32, optional=True)


reference = Contracts(
    "reference",
    pubnet=["CCQXWMZVM3KRTXTUPTN53YHL272QGKF32L7XEDNZ2S6OSUFK3NFBGG5M"],
    wasm=["6cdb9a3cdeec01a113c50e311218eeb0991aff8f7b379f556badca2b49b1eb01"],
)
call = partial(reference.call, nested=True)
BATCH = [Each([Rate.symbol, Rate.rate]), Rate.resolve_time, Rate.request_id]
CHANGES = Repeated(
    reference.storage(
        ["RefData", Rate._symbols], {"rate": Rate._rates, "request_id": Rate._requests, "resolve_time": Rate._times}
    )
)

PRICES = """
SELECT *, symbol AS asset, 'USD' AS quote, rate AS price, 9 AS decimals,
    accurateCastOrNull(toUInt128(resolve_time) * 1000, 'UInt64') AS timestamp_ms
FROM band_stored_rates WHERE rate IS NOT NULL
"""

band = Protocol(
    "band",
    __doc__,
    parsers=[
        Sequence(call(OneOf(Rate.function, "relay"), Rate.from_, *BATCH), CHANGES),
        Sequence(call(OneOf(Rate.function, "force_relay"), *BATCH), CHANGES),
        reference.storage(["RefData", Stored.symbol], fields(Stored.rate, Stored.request_id, Stored.resolve_time)),
        reference.removal(["RefData", Stored.symbol]),
        call(OneOf(Admin.function, "init"), Admin.admin, Rest(Admin.ttl_config)),
        call(OneOf(Admin.function, "transfer_admin"), Admin.admin),
        call(OneOf(Admin.function, "add_relayers", "remove_relayers"), Each(Admin.addresses)),
        call(OneOf(Admin.function, "delist"), Each(Admin.symbols)),
        call(OneOf(Admin.function, "update_ttl_config"), Rest(Admin.ttl_config)),
        call(OneOf(Admin.function, "upgrade"), Admin.wasm_hash),
    ],
    views=[Contribution(OraclePrice, PRICES)],
    queries={
        "Latest rates": "SELECT symbol, rate / 1e9 AS usd FROM band_stored_rates "
        "ORDER BY symbol, ledger DESC, tx_index DESC LIMIT 1 BY symbol",
        "Ignored rates by relayer": "SELECT `from`, countIf(NOT applied) AS ignored FROM band_rates GROUP BY `from`",
    },
)


@hookimpl
def register_protocols() -> list[Protocol]:
    return [band]
