"""A table filled by its author's own SELECT."""

from sidx import I128, PUBNET, U32, Address, Array, Contracts, Protocol, Row, String
from sidx.compiler import Plan
from sidx.compiler.helpers import helpers_in
from sidx.testing import builders as b
from sidx_decoders.sql.render import definition

GAME, STRANGER, ALICE, BOB = b.contract("game"), b.contract("stranger"), b.account("alice"), b.account("bob")
V1 = b.wasm_hash(1)


class Score(Row, table="game_scores", where="ifNull(points, 1) != 0"):
    player = Address()
    points = I128()
    small = U32(optional=True)
    tags = Array(String())
    seen_as = String(optional=True)


SCORES = """
    SELECT
        position, scval_address(topics_xdr[2]) AS player, scval_i128(scval_field(turn, 'points')) AS points,
        points AS small, version AS seen_as,
        arrayMap(tag -> ifNull(scval_symbol(tag), '?'), scval_items(scval_field(turn, 'tags'))) AS tags
    FROM events ARRAY JOIN scval_items(body_xdr) AS turn
"""
game = Contracts("game", pubnet={"v1": [GAME]}, wasm={"v1": [V1]}, immutable=True)
PROTOCOL = Protocol("game", parsers=[game.select(Score, "played", Address, sql=SCORES)])
COLUMNS = "ledger, item_index, version, player, points, small, tags, seen_as"


def played(player, *points, emitter=GAME):
    return b.event(emitter, "played", player, data=[{"points": each, "tags": ["a", 1]} for each in points])


def test_backfill_fills_the_table_and_accounts_for_every_event(lake):
    lake.chain.add(played(ALICE, 2**100, -5, 7), played(BOB, 1, emitter=STRANGER))
    lake.chain.add(played(BOB, 0), played(BOB), played(BOB, "many"), b.event(GAME, "played", 3), b.event(GAME, "quit"))
    lake.load()
    lake.backfill(PROTOCOL)
    assert lake.rows("game_scores", COLUMNS) == [
        (100, 0, "v1", ALICE, 2**100, None, ["a", "?"], "v1"),
        (100, 1, "v1", ALICE, -5, None, ["a", "?"], "v1"),
        (100, 2, "v1", ALICE, 7, 7, ["a", "?"], "v1"),
    ]
    assert lake.reasons() == ["wrong_shape", "null_in_required_column", "wrong_shape", "unknown_event"]


def test_live_rounds_give_the_rows_of_a_backfill(lake):
    projector = lake.projector(PROTOCOL)
    for points in [(1, 2), (0,), (3,)]:
        lake.load([lake.chain.add(played(ALICE, *points))])
        projector.catch_up()
    live = lake.rows("game_scores", COLUMNS)
    lake.backfill(PROTOCOL, force=True)
    assert [(row[0], row[1], row[4]) for row in live] == [(100, 0, 1), (100, 1, 2), (102, 0, 3)]
    assert (lake.rows("game_scores", COLUMNS), lake.reasons()) == (live, [])


def test_a_changed_select_rebuilds_the_table(lake):
    lake.load([lake.chain.add(played(ALICE, 1, 2))])
    lake.backfill(PROTOCOL)
    lake.backfill(Protocol("game", parsers=[game.select(Score, "played", sql=f"{SCORES} WHERE points > 1")]))
    assert lake.rows("game_scores", "points") == [2]


def test_each_helper_reads_its_own_type_and_no_other(db):
    integers = ["u32", "i32", "u64", "i64", "u128", "i128", "u256", "i256", "timepoint", "duration"]
    samples = {name: (getattr(b, name)(number), number) for number, name in enumerate(integers, 2)}
    samples |= {"bool": (True, True), "bytes": (b"\xff", "ff"), "address": (ALICE, ALICE)}
    samples |= {"string": (b.string("a b"), "a b"), "symbol": ("c", "c")}
    values = [b.val(value).to_xdr_bytes().hex() for value, _ in samples.values()]
    calls = ", ".join(f"scval_{name}(xdr)" for name in samples)
    sql = f"SELECT {calls} FROM (SELECT unhex(arrayJoin({values})) AS xdr)"
    helpers = [definition(*helper) for helper in helpers_in(sql, Plan(PROTOCOL, PUBNET)).items()]
    rows = db.rows(f"WITH {', '.join(helpers)} {sql}")
    assert rows == [tuple(read if name == own else None for name in samples) for own, (_, read) in samples.items()]
