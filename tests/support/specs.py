"""Synthetic contract specs: one with every type, and one with awkward names."""

from stellar_sdk import xdr

from tests.support.wasm import event_spec, function_spec, spec_type, struct_spec

Type, Entry = xdr.SCSpecType, xdr.SCSpecEntryKind
SCALARS = "val bool void error u32 i32 u64 i64 timepoint duration u128 i128 u256 i256 bytes string symbol address"
HOSTILE = 'x"""\'); import os # `a` | <script>alert(1)</script> [l](javascript:1) {p:String} %s \\ \x1b[2J \u202e "'


def option(inner):
    return xdr.SCSpecTypeDef(Type.SC_SPEC_TYPE_OPTION, option=xdr.SCSpecTypeOption(spec_type(inner)))


def result(ok, error):
    return xdr.SCSpecTypeDef(Type.SC_SPEC_TYPE_RESULT, result=xdr.SCSpecTypeResult(spec_type(ok), spec_type(error)))


def vec(item):
    return xdr.SCSpecTypeDef(Type.SC_SPEC_TYPE_VEC, vec=xdr.SCSpecTypeVec(spec_type(item)))


def map_of(key, value):
    return xdr.SCSpecTypeDef(Type.SC_SPEC_TYPE_MAP, map=xdr.SCSpecTypeMap(spec_type(key), spec_type(value)))


def tuple_of(*items):
    return xdr.SCSpecTypeDef(Type.SC_SPEC_TYPE_TUPLE, tuple=xdr.SCSpecTypeTuple([*map(spec_type, items)]))


def bytes_n(size):
    return xdr.SCSpecTypeDef(Type.SC_SPEC_TYPE_BYTES_N, bytes_n=xdr.SCSpecTypeBytesN(xdr.Uint32(size)))


def union_spec(name, cases):
    def case(label, types):
        kinds = xdr.SCSpecUDTUnionCaseV0Kind
        if not types:
            bare = xdr.SCSpecUDTUnionCaseVoidV0(b"", label.encode())
            return xdr.SCSpecUDTUnionCaseV0(kinds.SC_SPEC_UDT_UNION_CASE_VOID_V0, void_case=bare)
        full = xdr.SCSpecUDTUnionCaseTupleV0(b"", label.encode(), [*map(spec_type, types)])
        return xdr.SCSpecUDTUnionCaseV0(kinds.SC_SPEC_UDT_UNION_CASE_TUPLE_V0, tuple_case=full)

    union = xdr.SCSpecUDTUnionV0(b"", b"", name.encode(), [case(*each) for each in cases.items()])
    return xdr.SCSpecEntry(Entry.SC_SPEC_ENTRY_UDT_UNION_V0, udt_union_v0=union)


def enum_spec(name, **values):
    cases = [xdr.SCSpecUDTEnumCaseV0(b"", label.encode(), xdr.Uint32(value)) for label, value in values.items()]
    return xdr.SCSpecEntry(
        Entry.SC_SPEC_ENTRY_UDT_ENUM_V0, udt_enum_v0=xdr.SCSpecUDTEnumV0(b"", b"", name.encode(), cases)
    )


def error_spec(name, **values):
    cases = [xdr.SCSpecUDTErrorEnumCaseV0(b"", label.encode(), xdr.Uint32(value)) for label, value in values.items()]
    errors = xdr.SCSpecUDTErrorEnumV0(b"", b"", name.encode(), cases)
    return xdr.SCSpecEntry(Entry.SC_SPEC_ENTRY_UDT_ERROR_ENUM_V0, udt_error_enum_v0=errors)


EVERY_TYPE = [
    struct_spec("Order", {"owner": "address", "limit": option("i128"), "side": "Side"}),
    struct_spec("Pair", {"0": "u32", "1": "symbol"}),
    struct_spec("Tree", {"label": "symbol", "children": vec("Tree")}),
    union_spec("Asset", {"Native": [], "Unknown": [], "Token": ["address"], "Share": ["u32", "i64"]}),
    enum_spec("Side", Buy=1, Sell=2),
    error_spec("Fault", Late=7),
    event_spec("Scalars", ["scalars"], data={f"a_{name}": name for name in [*SCALARS.split(), "muxed_address"]}),
    event_spec("Placed", ["order", "placed"], {"asset": "Asset", "id": bytes_n(3)}, {"order": "Order"}, "single_value"),
    event_spec(
        "Batch",
        ["batch"],
        data={
            "orders": vec("Order"),
            "prices": map_of("symbol", "u128"),
            "grid": vec(vec("u32")),
            "span": tuple_of("u64", "Pair"),
            "outcome": result("u64", "Fault"),
        },
        data_format="vec",
    ),
    event_spec("Grown", ["grown"], data={"tree": "Tree", "foreign": "Undeclared", "memo": option("string")}),
    event_spec("Paused", ["paused"], data_format="single_value"),
]

_CLASHES = "from class None select order index null true inf l mro ledger version contract_id tx_hash_bytes item_index"
_CLASHES += " position topic_count body_xdr amount Amount amount_ _outcome 1st"
AWKWARD_NAMES = [
    event_spec("Address", ["names"], {"amount": "u32"}, dict.fromkeys(_CLASHES.split(), "u32"), doc=HOSTILE * 3),
    event_spec("address", ["again"], data={"größe": "u32", "名前": "u32", "a'b\"`); --": "u32"}, doc="名前の" * 100),
    event_spec("Failures", ['it\'s "odd"\n'], data_format="vec", doc='"Quoted"'),
    event_spec(HOSTILE[:40], ["hostile"], data={"value": "string"}, data_format="single_value"),
]


def random_spec(rng):
    def name():
        return rng.choice([*_CLASHES.split(), "a_rather_long_name_of_a_field", "x", "V2", "Token", HOSTILE[:20]])

    def doc():
        return " ".join(rng.choices([*HOSTILE.split(), "word", "'", '""', "\\", "é" * 50, "\n\n"], k=rng.randrange(40)))

    def some(depth, most=3):
        return [kind(depth - 1) for _ in range(rng.randrange(most + 1))]

    def kind(depth):
        if depth <= 0 or rng.random() < 0.3:
            return rng.choice([*SCALARS.split(), "Struct", "Union", "Side", "Fault", bytes_n(rng.randrange(40))])
        inner, other = kind(depth - 1), kind(depth - 1)
        return rng.choice(
            [option(inner), vec(inner), map_of(other, inner), result(inner, "Fault"), tuple_of(inner, other)]
        )

    def fields(depth, most=3):
        return {name(): each for each in some(depth, most)}

    types = [struct_spec("Struct", fields(2)), union_spec("Union", {name(): some(2, 2) for _ in range(3)})]
    types += [struct_spec("Union", fields(1))] * rng.randrange(2)
    formats = ["map", "vec", "single_value"]
    events = [
        event_spec(name(), [f"e{rng.randrange(2)}"], fields(1, most), fields(3, most), rng.choice(formats), doc())
        for most in (5, 3, 1, 1)
    ]
    functions = [function_spec(name()[:20], fields(3), kind(2), doc()) for _ in range(2)]
    return [*types, enum_spec("Side", Buy=1), error_spec("Fault", Late=7), *events, *functions]
