"""A synthetic protocol with every kind of pattern, step and column. Its digests are pinned: extend it with a table."""

from sidx import (
    I64,
    I128,
    U32,
    Address,
    Array,
    Both,
    Bytes,
    Const,
    Contracts,
    Each,
    Either,
    Entries,
    Lookup,
    Maybe,
    Nearest,
    Nested,
    OneOf,
    OrVoid,
    Packed,
    PerNetwork,
    Protocol,
    Repeated,
    Rest,
    Row,
    Sequence,
    Str,
    String,
    Symbol,
    With,
    Xdr,
    fields,
)

pool = Contracts("pool", wasm={"v1": ["11" * 32], "v2": ["22" * 32]})
token = Contracts("token", any_contract=True)


class T(Row, table="zoo_t", where="n > 0"):
    n = I128("A comment.", optional=True)
    from_ = Address(optional=True)
    text = String(optional=True)
    key = Bytes(size=2, optional=True)
    place = U32(optional=True)
    many = Array(Symbol())
    twice = I128(optional=True, sql="n * 2")


class Found(Row, table="zoo_found"):
    n = I128()
    text = Lookup(T.text, n="n")


class Chosen(Row, table="zoo_chosen"):
    n = I128()


PATTERNS = {
    "column": T.from_,
    "types": [U32, Address(), Bytes(size=4), Xdr],
    "sent_as": T.n.sent_as(I64),
    "void": None,
    "symbol": "a",
    "string": [Str("it's"), Const(String, "b")],
    "constants": [Const(U32, 0), Const(Bytes, b"\xff"), Const(["A", None])],
    "vec": [T.n, Maybe(T.text), ...],
    "rest": [Rest(T.n, index=T.place)],
    "each": Each(T.many, count=T.place),
    "entries": Entries(T.many, Xdr),
    "map": {"b": Maybe(T.n), ("A",): T.text, Const(U32, 1): None, ...: ...},
    "fields": fields(T.n, T.from_),
    "one_of": [OneOf(T.text, "b", Str("a")), OneOf(T.n, {"x": 1})],
    "either": Either(With("a", {T.text: "x", T.n: None}), OrVoid(T.n)),
    "both": Both(T.text.sent_as(Bytes), Nested([T.n])),
    "packed": Packed(Const(Bytes, b"\1"), T.key, T.place),
}
PARSERS = {
    "event": (pool.version("v2", "v1") | token).event("e", T.from_, set={T.text: PerNetwork(pubnet="p"), T.n: 1}),
    "into": pool.event("i", into=T),
    "call": pool.call("f", T.n, ...),
    "storage": pool.storage(["K"], T.n, before=Maybe(T.place)),
    "removal": pool.removal(["K"], into=T),
    "instance": pool.instance({"a": T.n}, before={"a": Maybe(T.place)}),
    "ignore": pool.version("v2").ignore("found"),
    "select": pool.select(Chosen, "c", sql="SELECT position, 1 AS n FROM events"),
    "sequence": Sequence(
        pool.event("s", data=T.n),
        Repeated(pool.event("r", data=T.many)),
        Maybe(Nearest(token.event("t", T.from_), shared=True)),
        adjacent=True,
    ),
    "rival": pool.version("v1").event("found", data=Found.n),
}
protocol = Protocol(
    "zoo", parsers=[*(pool.event(name, data=each, into=T) for name, each in PATTERNS.items()), *PARSERS.values()]
)
