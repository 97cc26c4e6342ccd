"""`scval_json` against stellar-sdk, and the helpers in a user's query."""

import json
import random
import re

import pytest
from stellar_sdk import Asset, scval, xdr

import sidx
from sidx.testing import builders as b
from sidx_decoders.stellar import strkey
from sidx_decoders.stellar.scval.wire import words
from tests.patterns.generated import any_value, parsed
from tests.support.random_xdr import FUZZ_SCALE, RandomXdr, damaged

T = xdr.SCValType
FIVE = b.i128(5).to_xdr_bytes().hex()


def as_json(indexer, values):
    source = f"(SELECT {[value.hex() for value in values]} AS all) ARRAY JOIN all AS one, arrayEnumerate(all) AS place"
    result = indexer.query(f"SELECT scval_json(unhex(one)) AS json FROM {source} ORDER BY place")
    return [row.json for row in result]


def text(data):
    return re.sub("\ufffd+", "\ufffd", data.decode(errors="replace"))


def pairs(entries):
    """A key is compared by its value, as `read` gives it."""
    return [(expected(each.key), expected(each.val)) for each in (entries.sc_map if entries else [])]


def address(value):
    data = value.to_xdr_bytes()
    kind = strkey.ADDRESS_KINDS[data[3]]
    return (
        scval.Address.from_xdr_sc_address(value).address if data[3] < 5 else strkey.encode(kind, data[12:] + data[4:12])
    )


def expected(value):
    match value.type:
        case T.SCV_VEC:
            return [expected(item) for item in (value.vec.sc_vec if value.vec else [])]
        case T.SCV_MAP:
            return Object(pairs(value.map))
        case T.SCV_ADDRESS:
            return address(value.address)
        case T.SCV_BYTES:
            return value.bytes.sc_bytes.hex()
        case T.SCV_STRING | T.SCV_SYMBOL | T.SCV_EXECUTABLE_TAG:
            return counted_text(value.to_xdr_bytes()[4:])
        case T.SCV_ERROR:
            code = value.error.code.value if value.error.type else value.error.contract_code.uint32
            return Object([("error", f"{value.error.type.value}:{code}")])
        case T.SCV_LEDGER_KEY_NONCE:
            return Object([("nonce", value.nonce_key.nonce.int64)])
        case T.SCV_LEDGER_KEY_CONTRACT_INSTANCE:
            return "instance"
        case T.SCV_CONTRACT_INSTANCE:
            storage = Object(pairs(value.instance.storage))
            return Object([("executable", executable(value.instance.executable)), ("storage", storage)])
    return scval.to_native(value)


def counted_text(data):
    return text(data[4 : 4 + int.from_bytes(data[:4])])


def executable(value):
    data = value.to_xdr_bytes()
    if data[3] < 2:
        return data[4:].hex() or "stellar_asset"
    owner = value.external_ref.executable_owner
    return Object([("owner", address(owner)), ("tag", counted_text(data[4 + len(owner.to_xdr_bytes()) :]))])


class Object(tuple):
    """Pairs, as a Map may repeat a key."""


def spelt(value, in_key=False):
    match value:
        case Object():
            return "{" + ",".join(f"{spelt_key(key, in_key)}:{spelt(item, in_key)}" for key, item in value) + "}"
        case list():
            return "[" + ",".join(spelt(item, in_key) for item in value) + "]"
    return json.dumps(value)


def spelt_key(key, in_key):
    return spelt(key, True) if in_key or isinstance(key, str) else json.dumps(spelt(key, True))


def read(document):
    """With one spelling for the strings inside keys, which JSON lets differ in their escapes."""

    def respelt(key):
        quoted = r'"(?:[^"\\]|\\.)*"'
        return re.sub(quoted, lambda found: json.dumps(json.loads(found[0])), key) if key[:2] in STARTS else key

    return json.loads(document, object_pairs_hook=lambda entries: Object((respelt(k), v) for k, v in entries))


STARTS = {first + second for first in "[{" for second in '"[{-0123456789tfn'}


@pytest.mark.parametrize("seed", range(FUZZ_SCALE))
def test_any_value_is_what_the_sdk_reads_and_damage_is_null(indexer, seed):
    rng = random.Random(seed)
    made = RandomXdr(rng)
    values = [any_value(rng, 3) for _ in range(300)] + [made.make(xdr.SCVal) for _ in range(900)]
    sound = [value.to_xdr_bytes() for value in values]
    samples = [*sound, *(damaged(data, rng) for data in sound), b"", b"\0", words(16, 1, 2**32 - 1), words(17, 1, 1)]
    results = as_json(indexer, samples)
    assert None not in results[: len(sound)]
    for data, result in zip(samples, results, strict=True):
        if value := parsed(data):
            assert repr(read(result)) == repr(read(spelt(expected(value)))), data.hex()
        elif result is not None:
            json.loads(result)
            assert not is_refused(data), data.hex()


def is_refused(data):
    """The SDK also has limits on a Symbol's length, which do not concern its JSON."""
    try:
        xdr.SCVal.from_xdr_bytes(data)
    except (ValueError, EOFError) as error:
        return "exceeds maximum" not in str(error)
    return True


def test_each_kind_of_value_has_its_spelling(indexer):
    alice = b.account("alice")
    value = b.val([b.i128(-(2**127)), b"\1\xff", alice, None, True, b.string('a"\n'), {"k": []}, {("Admin", 1): {}}])
    [found] = as_json(indexer, [value.to_xdr_bytes()])
    assert found == f'[{-(2**127)},"01ff","{alice}",null,true,"a\\"\\n",{{"k":[]}},{{"[\\"Admin\\",1]":{{}}}}]'


def test_large_values_take_little_memory_and_keys_in_keys_do_not_double(indexer):
    void = words(1)
    wide, deep = words(16, 1, 16_000) + void * 16_000, words(16, 1, 1) * 5_000 + void
    keys = words(17, 1, 1) * 4_000 + b.string('"').to_xdr_bytes() + void * 4_000
    found = [
        row.json
        for value in (wide, deep, keys)
        for row in indexer.query(
            f"SELECT scval_json(materialize(unhex('{value.hex()}'))) AS json SETTINGS max_memory_usage = 50000000"
        )
    ]
    assert found[:2] == [f"[{','.join(['null'] * 16_000)}]", "[" * 5_000 + "null" + "]" * 5_000]
    assert json.loads(found[2]) == {"{" * 3_999 + '"\\""' + ":null}" * 3_999: None}


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        (f"SELECT scval_json(unhex('{FIVE}')), scval_json(NULL), scval_json('')", [("5", None, None)]),
        (f"WITH unhex('{FIVE}') AS x SELECT scval_i128(x) AS scval_i128", [(5,)]),
        (f"WITH RECURSIVE t AS (SELECT unhex('{FIVE}') AS x) SELECT scval_i128(x) FROM t", [(5,)]),
        (f"(SELECT toInt128(5)) UNION ALL (SELECT * FROM (SELECT scval_i128(unhex('{FIVE}'))))", [(5,), (5,)]),
        (f"SELECT scval_i128(unhex(arrayJoin(['{FIVE}']))) AS n, count() GROUP BY n WITH TOTALS", [(5, 1), (None, 1)]),
        ("SELECT asset_contract('native')", [(Asset.native().contract_id(sidx.PUBNET),)]),
        ("SELECT hex(network_id), hex(network_id())", [(strkey.network_id(sidx.PUBNET).hex().upper(),) * 2]),
        ("SELECT network_id FROM (SELECT 7 AS network_id)", [(7,)]),
        ("WITH x -> (x + 1) AS scval_json SELECT scval_json(1)", [(2,)]),
        ("WITH (x, y) -> plus(x, y) AS scval_field SELECT scval_field(1, 2)", [(3,)]),
        ("SELECT arrayMap(x -> scval_u32(x), ['']) AS scval_u32", [([None],)]),
        ("SELECT 'scval_json(', scval_u32('') AS `SELECT`", [("scval_json(", None)]),
    ],
)
def test_helpers_work_in_any_query_and_yield_to_its_own_names(indexer, sql, rows):
    assert list(map(tuple, indexer.query(sql))) == rows


def test_a_helper_can_be_described_and_explained(indexer):
    sql = "SELECT scval_symbol(topic_0_xdr) FROM soroban_events"
    assert indexer.query(sql).columns == {"scval_symbol(topic_0_xdr)": "Nullable(String)"}
    assert [row.type for row in indexer.query(f"DESCRIBE ({sql})")] == ["Nullable(String)"]
    assert list(indexer.query(f"EXPLAIN {sql}"))


def test_an_error_does_not_quote_the_helpers(indexer):
    with pytest.raises(sidx.SidxError, match="body_xdx") as raised:
        list(indexer.query("SELECT scval_u32(body_xdx) FROM soroban_events"))
    assert "_argument" not in str(raised.value)
