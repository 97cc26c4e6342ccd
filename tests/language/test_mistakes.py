"""A mistake in a declaration fails at registration, and says where it is."""

from types import SimpleNamespace

import pytest

import sidx
from sidx import (
    I128,
    Address,
    Array,
    Const,
    Contracts,
    Lookup,
    Maybe,
    OrVoid,
    PerNetwork,
    Protocol,
    Rest,
    Row,
    Sequence,
    Str,
    Symbol,
    View,
    fields,
    hookimpl,
)
from sidx.errors import PluginError, SettingsError
from sidx.registry import PluginManager, Registry
from sidx.testing import builders as b

pool = Contracts("pool", pubnet={"v1": [b.contract(1)]})


class Swap(Row, table="dex2_swaps"):
    amount = I128()
    fee = I128(optional=True)
    path = Array(Address())
    double = I128(sql="amount * 2")


class Other(Row, table="other_rows"):
    amount = I128()
    fee = I128(optional=True)


def load(overrides=None, **plugins):
    manager = PluginManager()
    for name, declare in plugins.items():

        def register_protocols(declare=declare, name=name):
            return [Protocol(name, parsers=[declare()])]

        manager.register(SimpleNamespace(register_protocols=hookimpl(register_protocols)), name)
    return Registry.load(overrides, manager)


def sound():
    return pool.event("swap", data=Other.amount)


def row(*bases, **attributes):
    return type("Made", (Row, *bases), attributes, table="dex2_made")


MISTAKES = [
    (
        lambda: pool.event("swap", data={"a": [Swap.amount, 5]}),
        "pool.event('swap'): data['a'][1]: expected a column, text",
    ),
    (lambda: pool.event("not a symbol", data=Swap.amount), "topics[0]: expected a Symbol"),
    (lambda: pool.event("swap", data=[Rest(Swap.path), Swap.amount]), "data[1]: expected Maybe(…) and Rest(…) last"),
    (
        lambda: pool.event("swap", data=Swap.fee),
        "plugin dex2: pool.event('swap'): expected Swap.amount read, set or optional",
    ),
    (lambda: pool.event("swap", data=OrVoid(Swap.amount)), "Swap.amount: expected optional=True"),
    (lambda: pool.event("swap", Swap.amount, data=Swap.amount), "found Swap.amount twice"),
    (lambda: pool.event("swap", Swap.amount, data=Swap.path), "Swap.path: expected an Array inside as many lists"),
    (lambda: pool.event("swap", Swap.amount, data=Swap.double), "Swap.double: expected a column to read"),
    (lambda: pool.event("swap", Swap.amount, data=Other.amount), "one table, found dex2_swaps and other_rows"),
    (lambda: pool.event(Str("swap")), "found no column and no `into=`"),
    (
        lambda: pool.event("swap", set={Swap.amount: "1"}),
        "expected an integer that fits Int128 for Swap.amount, found '1'",
    ),
    (lambda: pool.version("v3").event("swap", data=Swap.amount), "expected a version among ['v1'], found 'v3'"),
    (lambda: Contracts("p", pubnet=[b.account(1)]).event("a", data=Swap.amount), "role p: 'G"),
    (lambda: Contracts("p", wasm=["abc"]).event("a", data=Swap.amount), "expected a WASM hash"),
    (lambda: Contracts("p", discovered_by=Swap.amount).event("a", data=Swap.amount), "expected an Address column"),
    (sound, "expected a lower-case name that starts dex2_, found other_rows"),
    (
        lambda: Sequence(pool.event("a", data=Swap.amount), Maybe(pool.event("a", data=Swap.fee))),
        "tell a sequence from the next",
    ),
    (lambda: Sequence(Maybe(pool.event("a", data=Swap.amount))), "expected a step outside Maybe"),
    (lambda: row(__annotations__={"who": Address}), "Made.who: expected `who = Address()`, found the annotation"),
    (lambda: row(who=(Address(),)), "Made.who: expected a column, found (Address,)"),
    (lambda: row(who=OrVoid(Address())), "Made.who: expected a column, found OrVoid(Address)"),
    (lambda: row(paid=Swap.amount), "Made.paid: expected a column of its own, found that it is also Swap.amount"),
    (
        lambda: pool.event("a", data=type("Common", (Row,), {"who": Address()}).who),
        'expected `class Common(Row, table="…")` or a subclass with one, found Common without',
    ),
    (lambda: row(where="amount > 0"), "expected `class Made(Row, where=…)`"),
    (lambda: Array(I128(sql="1")), "expected a bare type in Array"),
    (lambda: pool.event("a", I128(sql="1"), data=Swap.amount), "expected `sql=` on a column of a table"),
    (lambda: pool.event("a", data={"k": Swap.amount, Const(Symbol, "k"): I128}), "found 'k' twice"),
    (lambda: pool.event("a", data={"k": Swap.amount, ...: Swap.fee}), "expected `...: ...` for other keys"),
    (lambda: pool.event("a", data={("k", I128): Swap.amount}), "expected a constant"),
    (lambda: pool.event("a", data=fields(I128())), "expected the columns of a table in fields"),
    (lambda: pool.event("a", data=[Rest(Swap.amount, index=0)]), "expected a U32 column as `index=`"),
    (lambda: pool.version().event("a", data=Swap.amount), "expected the name of a version"),
    (lambda: Contracts("p", wasm={"v1": ["11" * 32], "v2": ["11" * 32]}), "found v1 and v2"),
    (lambda: (pool | Contracts("p", pubnet=[b.contract(1)])).event("a", data=Swap.amount), "found pool and p"),
    (lambda: pool.select(Swap, "a", Swap.amount, sql=""), "expected no column among the topics of a select"),
    (lambda: Sequence(pool.event("a", data=Swap.amount), adjacent=True), "for adjacent=True"),
    (lambda: 1 / 0, "ZeroDivisionError"),
]


@pytest.mark.parametrize(("declare", "message"), MISTAKES)
def test_a_mistake_is_named_and_stops_no_other_plugin(declare, message):
    registry = load(dex2=declare, other=sound)
    assert list(registry.protocols) == ["other"]
    with pytest.raises(PluginError, match="the plugin dex2 is broken") as raised:
        registry.get("dex2")
    assert message in str(raised.value)


def test_a_view_cannot_take_the_name_of_another_plugins_table():
    class Nested(Row, table="other_more_rows"):
        amount = I128()

    registry = Registry()
    registry.add(Protocol("other_more", parsers=[pool.event("swap", data=Nested.amount)]))
    with pytest.raises(PluginError, match="the name other_more_rows belongs to the plugin other_more"):
        registry.add(Protocol("other", parsers=[sound()], views=[View("other_more_rows", "SELECT 1")]))


def test_a_circle_of_lookups_is_found_from_a_table_outside_it():
    last = I128()

    def looking_up(name, source, own):
        return type(name, (Row,), {"own": own, "found": Lookup(source, ledger="ledger")}, table=f"ring_{name}").own

    columns = [last]
    for name, own in [("d", I128()), ("c", last), ("b", I128()), ("a", I128())]:
        columns.append(looking_up(name, columns[-1], own))
    parsers = [pool.event("swap", data=column) for column in reversed(columns[1:])]
    with pytest.raises(PluginError, match=r"table ring_a: .*no circle"):
        Registry().add(Protocol("ring", parsers=parsers))


def test_the_nearest_name_is_suggested():
    with pytest.raises(PluginError, match="did you mean other"):
        load(other=sound).get("othr")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"othr": {}}, "did you mean other"),
        ({"other": {"pol": {}}}, "expected a role among pool"),
        ({"other": {"pool": {"wasm": {"v9": [b.wasm_hash(1)]}}}}, "expected a version among v1, found v9"),
    ],
)
def test_an_operators_mistake_is_named(overrides, message):
    with pytest.raises(SettingsError, match=message):
        load(overrides, other=sound)


def test_a_constant_is_checked_for_every_network():
    step = pool.event("swap", set={Other.amount: 1, Other.fee: PerNetwork(pubnet=1, testnet="one")})
    with pytest.raises(PluginError, match=r"expected an integer that fits Int128 for Other\.fee, found 'one'"):
        Registry().add(Protocol("other", parsers=[step]))


def test_every_public_name_is_found_and_takes_literals():
    public = {name: getattr(sidx, name) for name in sidx.__all__}
    assert None not in public.values()
    assert public["Either"]("a", [None]).to_source() == "Either('a', [None])"
