"""Inspecting, checking and capturing on a lake that holds what the plugin decodes, and what it misses."""

import pytest

from sidx import Indexer
from sidx.authoring.capture import capture
from sidx.authoring.checking.lake import check_lake
from sidx.authoring.inspection import Verdict, inspect
from sidx.authoring.matching import Matcher
from sidx.authoring.stellar.shapes import layouts
from sidx.chains.choosing import open_store
from sidx.errors import PluginError, SidxError
from sidx.testing import builders as b
from sidx.testing import decode
from tests.support.bazaar import BUYER, NEW, OLD, TOKEN, V1, bazaar, history, sold
from tests.support.clickhouse import as_user

STRANGER, UNKNOWN_CODE = b.contract("stranger"), b.wasm_hash("unknown")


@pytest.fixture(scope="module")
def decoded():
    chain = history()
    chain.add(*[sold(NEW, price=b.u64(1), fee=2)] * 3, sold(NEW, price=1, fee=2, tip=3), sold(OLD, price=1, fee=2))
    chain.add(b.event(NEW, "solds", BUYER, data={"price": 1, "fee": 2}), b.event(NEW, "closing"))
    chain.add(sold(STRANGER, price=1), sold(STRANGER, price=2), sold(STRANGER, cost=3))
    chain.add(b.upgrade(OLD, V1, UNKNOWN_CODE), sold(OLD, price=12))
    return decode(bazaar, chain)


def opened(decoded):
    return open_store(decoded.location, None, read_only=True)


@pytest.fixture(scope="module")
def findings(decoded):
    with opened(decoded) as db:
        return check_lake(Matcher(db, bazaar))


def test_each_missed_shape_names_the_closest_parser_and_the_field_that_differs(findings):
    v1, v2 = (f"stall.version('{version}').event('sold', Sale.buyer)" for version in ("v1", "v2"))
    found = [(miss.shape.count, miss.closest.parser, *miss.closest.differences) for miss in findings.misses]
    assert sorted(found) == [
        (1, v1, "contract: expected stall.version('v1'), found unlisted code"),
        (1, v2, "contract: expected stall.version('v2'), found stall v1"),
        (1, v2, "data['tip']: expected nothing, found I128"),
        (1, v2, "topics[0]: expected 'sold', found 'solds'"),
        (3, v2, "data['price']: expected I128 for Sale.price, found U64"),
    ]


def test_unlisted_code_broken_sequences_and_lookalikes_are_found(findings):
    assert [(each.role, each.hash, each.contracts) for each in findings.hashes] == [("stall", UNKNOWN_CODE, [OLD])]
    assert findings.failures == {"broken_sequence": 1}
    assert findings.lookalikes == {STRANGER: 2}
    assert not findings.may_lack_members


def test_check_counts_the_events_that_it_leaves_out(decoded, findings, monkeypatch):
    monkeypatch.setattr(layouts, "MAX_LAYOUTS", 1)
    with opened(decoded) as db:
        cut_short = check_lake(Matcher(db, bazaar))
    assert findings.unchecked == 0 < cut_short.unchecked


def test_inspect_gives_each_shape_its_claims(decoded):
    with opened(decoded) as db:
        old, new, stranger = (inspect(db, [bazaar], contract) for contract in (OLD, NEW, STRANGER))

    def claims(found):
        return [(shape.count, [(each.verdict, *each.tables) for each in found.shapes[shape]]) for shape in found.shapes]

    assert claims(old) == [
        (3, [(Verdict.DECODED, "bazaar_sales"), (Verdict.MISSED,)]),
        (1, [(Verdict.IGNORED,)]),
        (1, [(Verdict.MISSED,)]),
    ]
    assert claims(stranger) == [(2, [(Verdict.LOOKALIKE,)]), (1, [])]
    assert (old.roles, stranger.roles) == ({"bazaar": "stall"}, {})
    assert old.wasm == [(1000, V1), (1008, UNKNOWN_CODE)]
    assert new.calls == {"reprice": 1}


def test_inspect_refuses_a_contract_that_the_lake_lacks(decoded):
    with opened(decoded) as db, pytest.raises(SidxError, match=f"holds nothing of {TOKEN}"):
        inspect(db, [bazaar], TOKEN)


@pytest.mark.slow
def test_captured_fixtures_give_the_same_rows_by_themselves(decoded, tmp_path):
    with opened(decoded) as db:
        done = capture(db, bazaar, tmp_path, force=False)
    again = decode(bazaar, tmp_path)

    assert [version for _, version in done.captured] == ["factory", "stall v1", "stall v2", "stall v2"]
    assert [parser.table.name for parser in done.absent] == ["bazaar_closings"]
    assert again.pick("bazaar_sales", "version", "price", "token") == [("v1", 10, TOKEN), ("v2", 20, TOKEN)]
    columns = "ledger", "ledger_close_time", "version", "item", "price"
    assert again.pick("bazaar_prices", *columns) == decoded.pick("bazaar_prices", *columns) != []
    assert again["bazaar_stalls"] == decoded["bazaar_stalls"]
    assert again.failures == []


def test_capture_replaces_only_its_own_files_and_only_when_forced(decoded, tmp_path):
    for name in ("captured-5.xdr", "mine.jsonl"):
        (tmp_path / name).write_text("kept")
    with opened(decoded) as db:
        with pytest.raises(PluginError, match="--force"):
            capture(db, bazaar, tmp_path, force=False)
        assert len(list(tmp_path.iterdir())) == 2
        done = capture(db, bazaar, tmp_path, force=True)
    assert set(tmp_path.iterdir()) == {*done.files, tmp_path / "mine.jsonl"}


def test_a_read_only_user_of_a_server_can_inspect(front_database, workdir):
    with Indexer(front_database) as indexer:
        indexer.ingest(b.write_lake(workdir / "ledgers", history()))
    with Indexer(as_user(front_database, "reader")) as indexer:
        found = inspect(indexer.reader(), [], NEW)
    assert ([shape.count for shape in found.shapes], found.calls, len(found.storage_shapes)) == ([1], {"reprice": 1}, 1)
