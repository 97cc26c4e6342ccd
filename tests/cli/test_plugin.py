import os
import re
import shlex
import subprocess

import pytest

import sidx as api
from sidx import Indexer
from sidx.registry import PluginManager, hookimpl
from sidx.testing import builders as b
from tests.support.cli import SIDX

BELL, ADDED, ALICE = b.contract("bell"), b.contract("added"), b.account("alice")
RINGS = "SELECT ledger, times FROM bells_rings ORDER BY ledger"


class Ring(api.Row, table="bells_rings"):
    """One ring of a bell."""

    who = api.Address("Who rang.")
    times = api.I128()


class Knock(api.Row, table="doors_knocks"):
    times = api.I128()


class Installed:
    def __init__(self, *protocols):
        self.protocols = protocols

    @hookimpl
    def register_protocols(self):
        return self.protocols


class Broken:
    @hookimpl
    def register_protocols(self):
        raise ZeroDivisionError("oops")


def doors(name="doors", views=(), **listed):
    return api.Protocol(name, parsers=[api.Contracts("door", **listed).event("knock", data=Knock.times)], views=views)


@pytest.fixture
def manager(monkeypatch):
    bell = api.Contracts("bell", pubnet=[BELL])
    bells = api.Protocol("bells", "Bells.\n\nMore.", parsers=[bell.event("ring", Ring.who, data=Ring.times)])
    manager = PluginManager()
    manager.register(Installed(bells), "bells")
    monkeypatch.setattr("sidx.registry.plugin_manager", lambda: manager)
    return manager


@pytest.fixture
def loaded(sidx, workdir, manager):
    chain = b.Chain()
    for emitter, times in [(BELL, 1), (BELL, "often"), (ADDED, 3), (BELL, 4)]:
        chain.add(b.event(emitter, "ring", ALICE, data=times))
    sidx("ingest", b.write_lake(workdir / "lake", chain))


def test_list_reports_a_broken_plugin_beside_the_others(sidx, workdir, manager):
    manager.register(Broken(), "cracked")
    result = sidx("plugin", "list")
    assert result.stdout.splitlines() == [
        "name   chain    tables  networks  description",
        "bells  stellar  1       pubnet    Bells.",
    ]
    cause = r"ZeroDivisionError: oops \(test_plugin.py, line \d+\)"
    assert re.fullmatch(f"warning: the plugin cracked is broken, and left out: {cause}\n", result.stderr)
    assert not list(workdir.iterdir())


def test_show_and_sql_need_no_database(sidx, workdir, manager):
    shown = sidx("plugin", "show", "bells").stdout
    assert all(text in shown for text in (BELL, "bells_rings: One ring of a bell.", "times  Int128", "Who rang."))
    assert "INSERT INTO _bells_rings_" in sidx("plugin", "sql", "bells").stdout
    assert not list(workdir.iterdir())


@pytest.mark.parametrize("command", ["show", "sql", "backfill"])
def test_an_unknown_plugin_gets_the_nearest_name(sidx, workdir, manager, command):
    assert "no plugin named 'bels'; did you mean bells?" in sidx("plugin", command, "bels", code=1).stderr
    assert not list(workdir.iterdir())


@pytest.mark.parametrize(("command", "code"), [("show", 0), ("sql", 0), ("backfill", 1)])
def test_a_plugin_with_no_member_on_the_network_says_so(sidx, manager, command, code):
    result = sidx("plugin", "--network", "testnet", command, "bells", code=code)
    assert "the plugin bells has no contract on testnet" in result.stderr


@pytest.mark.parametrize("arguments", [[], ["bells", "--all"]])
def test_backfill_takes_names_or_all(sidx, arguments):
    assert "either the names of plugins or --all" in sidx("plugin", "backfill", *arguments, code=2).stderr


@pytest.mark.usefixtures("loaded")
def test_backfill_decodes_what_is_missing_and_completes_past_a_wrong_shape(sidx):
    result = sidx("plugin", "backfill", "bells", "--to", "2026-01-01T00:00:05")
    assert result.stdout == "bells: decoded 2 ledgers (1000-1001) into 1 row and 1 failure.\n  bells_rings  1\n"
    assert "see the view decode_failures" in result.stderr
    assert "(1002-1003)" in sidx("plugin", "backfill", "bells").stdout
    assert sidx("plugin", "backfill", "--all").stdout == "bells: nothing to decode.\n"
    assert "1 ledger (1003)" in sidx("plugin", "backfill", "bells", "--from", 1003, "--force").stdout
    assert sidx.rows(RINGS) == [(1000, "1"), (1003, "4")]
    assert sidx.rows("SELECT plugin, ledger FROM decode_failures") == [("bells", 1001)]


@pytest.mark.usefixtures("loaded")
def test_the_settings_add_contracts_and_tokens(sidx, workdir):
    sidx("plugin", "backfill", "bells")
    (workdir / "sidx.toml").write_text(
        f'[plugins.bells.bell]\ncontracts = [" {ADDED.lower()}"]\n[[tokens]]\ncontract = "{BELL}"\nsymbol = "D\'ING"'
    )
    sidx("plugin", "backfill", "bells")
    assert sidx.rows(RINGS) == [(1000, "1"), (1002, "3"), (1003, "4")]
    assert sidx.rows("SELECT contract_id, symbol, decimals FROM tokens") == [(BELL, "D'ING", None)]


@pytest.mark.slow
@pytest.mark.usefixtures("loaded")
def test_a_job_that_finds_no_settings_takes_nothing_away(sidx, workdir):
    settings = f'[plugins.bells.bell]\ncontracts = ["{ADDED}"]\n[[tokens]]\ncontract = "{BELL}"\nsymbol = "DING"'
    (workdir / "elsewhere.toml").write_text(settings)
    sidx("plugin", "backfill", "bells", "--config", "elsewhere.toml")
    sidx("ingest", "lake")
    for command in ("plugin backfill bells --force", "repair lake", "follow lake --to 1003", "validate"):
        sidx(*command.split())
    assert (len(sidx.rows(RINGS)), sidx.rows("SELECT symbol FROM tokens")) == (3, [("DING",)])

    with Indexer() as indexer:
        indexer.writer().command(
            "CREATE OR REPLACE VIEW _extended_plugins AS SELECT 'bells' AS plugin"
        )  # As 0.2.0 did.
    assert "to the plugin bells, and there is no sidx.toml here" in sidx("plugin", "backfill", "bells", code=1).stderr

    (workdir / "empty.toml").touch()
    sidx("plugin", "backfill", "bells", "--config", "empty.toml")
    sidx("plugin", "backfill", "bells")
    assert (len(sidx.rows(RINGS)), sidx.rows("SELECT symbol FROM tokens")) == (2, [])


@pytest.mark.usefixtures("loaded")
def test_a_broken_plugin_that_is_named_is_explained_once(sidx, manager):
    manager.register(Broken(), "cracked")
    assert sidx("plugin", "backfill", "cracked", code=1).stderr.count("oops") == 1


@pytest.mark.parametrize(("table", "message"), [("bels.bell", "did you mean bells"), ("bells.door", "among bell")])
def test_an_unknown_plugin_or_role_in_the_settings_is_named(sidx, workdir, manager, table, message):
    (workdir / "sidx.toml").write_text(f'[plugins.{table}]\ncontracts = ["{ADDED}"]')
    assert message in sidx("plugin", "list", code=1).stderr


@pytest.mark.usefixtures("loaded")
def test_all_skips_plugins_of_other_networks(sidx, manager):
    manager.register(Installed(doors(testnet=[BELL])), "doors")
    assert "skipping those with no contract on pubnet: doors" in sidx("plugin", "backfill", "--all").stderr


@pytest.mark.usefixtures("loaded")
def test_a_plugin_that_fails_does_not_stop_the_others(sidx, manager):
    manager.register(Broken(), "cracked")
    manager.register(Installed(doors(pubnet=[BELL], views=[api.View("doors_wrong", "SELECT absent")])), "doors")
    result = sidx("plugin", "backfill", "doors", "bells", code=1)
    assert result.stderr.endswith("error: not backfilled: doors\n")
    assert len(sidx.rows(RINGS)) == 2
    assert sidx("plugin", "backfill", "--all", code=1).stderr.endswith("error: not backfilled: doors, cracked\n")


@pytest.mark.usefixtures("loaded")
def test_refused_sql_is_traced_to_its_table_or_view_and_repair_goes_on(sidx, manager, workdir):
    class Echo(api.Row, table="alarms_echoes"):
        who = api.Address()
        times = api.I128()
        louder = api.I128(sql="amplify(times)")

    ring = api.Contracts("alarm", pubnet=[BELL]).event("ring", Echo.who, data=Echo.times)
    wrong_view = doors(pubnet=[BELL], views=[api.View("doors_wrong", "SELECT absent")])
    manager.register(Installed(api.Protocol("alarms", parsers=[ring]), wrong_view), "faulty")
    table, view, _ = sidx("plugin", "backfill", "alarms", "doors", "bells", "--to", 1000, code=1).stderr.splitlines()
    assert re.match(r"error: the plugin alarms failed: cannot fill the table alarms_echoes: .*amplify", table)
    assert re.match(r"error: the plugin doors failed: cannot make the view doors_wrong: .*absent", view)
    assert "SELECT" not in table + view

    assert "alarms: cannot fill the table" in sidx("repair", workdir / "lake", code=1).stderr
    assert sidx.rows(RINGS) == [(1000, "1"), (1003, "4")]


@pytest.mark.slow
def test_the_demo_stays_in_its_scratch_folder_and_what_it_suggests_works(workdir):
    (scratch := workdir / "it's temporary").mkdir()
    environment = os.environ | {"TMPDIR": str(scratch), "SIDX_DB": "mine", "SIDX_NETWORK": "testnet"}

    def run(*command):
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout

    story, suggestions = run(SIDX, "demo").split("Try these next:\n")
    assert [line.split()[:2] for line in story.splitlines() if line.startswith("borrow")] == [["borrow", "12"]]
    assert "1 failure" in story
    outputs = [run(*shlex.split(line)) for line in suggestions.splitlines() if line.startswith("  ")]
    assert len(outputs) == 3
    assert "serve` and open http://127.0.0.1:8080/" in suggestions
    assert all("blend" in output or "supply_collateral" in output for output in outputs)
    assert list(workdir.iterdir()) == [scratch]
