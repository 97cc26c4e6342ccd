"""What `sidx plugin sql` prints."""

import re
from contextlib import closing

import chdb
import pytest

from sidx import I128, PUBNET, Address, Contracts, Indexer, Protocol, Row, String
from sidx.compiler import Plan, script
from sidx.compiler.context import Context
from sidx.compiler.decoding import Decoder
from sidx.compiler.failures import failures_insert
from sidx.compiler.inputs import Scope
from sidx.errors import PluginError
from sidx.registry import Registry
from sidx.testing import builders as b
from sidx.testing import evm
from tests.language import test_evm
from tests.projector.test_select import PROTOCOL as GAME
from tests.projector.test_select import played
from tests.shared import EVENTS, needs_shared

JAR, ALICE = b.contract("jar"), b.account("alice")


class Tip(Row, table="jar_tips"):
    """A visitor's tip."""

    giver = Address("The tip's giver.")
    amount = I128()


class Note(Row, table="jar_notes", where="note != 'x  y' -- Not this one."):
    note = String()
    doubled = I128(sql="length(note) * 2 -- In bytes.")


jar = Contracts("jar", pubnet=[JAR])
TIPS = Protocol("jar", parsers=[jar.event("tip", Tip.giver, data=Tip.amount)])
odd = Contracts("a jar's\nlid", pubnet=[JAR])
NOTES = Protocol("notes", parsers=[odd.event("note", data=Note.note), odd.ignore("ping")])


def test_the_statements_of_a_small_plugin(snapshot):
    assert re.sub(r"_[0-9a-f]{12}\b", "_FINGERPRINT", script(TIPS, PUBNET)) == snapshot


def test_blend_is_short_and_fits_a_screen():
    text = script(Registry.load().get("blend"), PUBNET)
    assert len(text.encode()) <= 160_000
    assert max(map(len, text.splitlines())) <= 120
    assert text.count("CAJJZSGMMM3PD7N33TAPHGBUGTB43OC73HVIK2L2G6BNGGGYOSSYBXBD") == 1


def test_ddl_is_printed_on_request_with_comments_as_they_were_written():
    assert "CREATE TABLE" not in script(TIPS, PUBNET)
    text = script(TIPS, PUBNET, ddl=True)
    assert "CREATE TABLE" in text
    assert "COMMENT 'The tip''s giver.'" in text


def test_one_table_is_chosen_by_name():
    assert [script(TIPS, PUBNET, table).count("INSERT INTO") for table in (None, "jar_tips")] == [2, 1]
    assert "INSERT INTO _jar_failures" in script(TIPS, PUBNET, "decode_failures")
    with pytest.raises(PluginError, match="has no table tips, only jar_tips, decode_failures"):
        script(TIPS, PUBNET, "tips")


def decoded_both_ways(db, protocol):
    """Each table's rows as the printed statements give them, and as those that a backfill runs do."""
    with closing(chdb.connect(db.name)) as session:
        session.query("USE sidx")
        for statement in script(protocol, db.passphrase, ddl=True).split(";\n")[:-1]:
            session.query(statement)
    plan = Plan(protocol, db.passphrase)
    scope = Scope(plan, Context.declared(protocol, db.passphrase), None)
    for target in plan.targets:
        db.command(Decoder(plan, target).insert(scope, 2, target.groups))
    db.command(failures_insert(scope, 2, dict.fromkeys(plan.targets, "_attempt = 2"), {}))
    query = "SELECT hex(toString(tuple(* EXCEPT _attempt))) FROM {} WHERE _attempt = {} ORDER BY 1"
    return [[db.rows(query.format(each.storage, attempt)) for each in plan.outputs] for attempt in (1, 2)]


def test_authors_own_sql_runs_as_printed_and_nothing_is_left_behind(tmp_path):
    chain = b.Chain(first=100)
    chain.add(played(ALICE, 1, 2), *(b.event(JAR, "note", data=b.string(text)) for text in ("x y", "x  y")))
    chain.add(b.event(JAR, "note", data=3))
    b.write_lake(tmp_path / "lake", chain)
    with Indexer(tmp_path / "db") as indexer:
        indexer.ingest(tmp_path / "lake")
        for protocol, counts in [(GAME, [2, 0]), (NOTES, [2, 0, 1])]:
            printed, run = decoded_both_ways(indexer.writer(), protocol)
            assert (printed, list(map(len, printed))) == (run, counts)
        assert indexer.writer().rows("SELECT name FROM system.functions WHERE name LIKE 'sidx%'") == []


@pytest.mark.slow
def test_an_evm_plugin_runs_as_printed(tmp_path):
    chain = evm.Chain(network="evm:31337")
    chain.add(*(evm.transaction(*effects) for effects in test_evm.CASES.values()))
    bank = test_evm.bank.extended({"vault": {"contracts": {"v1": [test_evm.EARLY]}}})
    with Indexer(tmp_path / "db", network=chain.network) as indexer:
        indexer.ingest(evm.write_recordings(tmp_path / "blocks", chain), datasets=["logs", "transactions", "traces"])
        printed, run = decoded_both_ways(indexer.writer(), bank)
    assert printed == run
    assert all(printed)


@needs_shared
def test_real_events_decode_as_printed(tmp_path):
    with Indexer(tmp_path / "db") as indexer:
        indexer.ingest(EVENTS / "comet.jsonl")
        printed, run = decoded_both_ways(indexer.writer(), Registry.load().get("comet"))
    assert printed == run
    assert any(printed[:-1])
