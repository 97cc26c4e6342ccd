"""`sidx plugin new`: what it writes decodes the contract's events, passes its own test, and is clean."""

import hashlib
import os
import random
import re
import tomllib

import markdown
import pytest
from stellar_sdk import xdr

from sidx import Indexer
from sidx.authoring.pages import page
from sidx.testing import builders as b
from sidx.testing import decode
from tests.support import specs
from tests.support.maps import map_in_order
from tests.support.projects import imported, run
from tests.support.random_xdr import FUZZ_SCALE
from tests.support.wasm import event_spec, struct_spec, wasm_with_spec

pytestmark = pytest.mark.slow

VAULT, OTHER, ALICE, BOB = b.contract("vault"), b.contract("other"), b.account("alice"), b.account("bob")
WASM = wasm_with_spec(*specs.EVERY_TYPE, *specs.AWKWARD_NAMES)
KEYED = map_in_order((b.u32(2), True), (b.string("name"), "x"), (["Cap", b.u32(1)], ALICE), (["Fee"], 1))
OLD_CODE = b.wasm_hash("old")
LATE = xdr.SCVal(xdr.SCValType.SCV_ERROR, error=xdr.SCError(xdr.SCErrorType.SCE_CONTRACT, xdr.Uint32(7)))


def own_values(row):
    return dict(list(row.items())[list(row).index("version") + 1 :])


def lake_events():
    chain = b.Chain(passphrase=b.TESTNET)
    chain.add(b.transaction(b.sighting(VAULT, OLD_CODE), b.event(VAULT, "paid", ALICE, data=5)))
    chain.add(b.event(VAULT, "paid", BOB, data={"amount": 6, "memo": b.string("rent")}))
    chain.add(b.event(VAULT, "paid", BOB, data={"amount": 7}), b.event(VAULT, "paid", BOB, ALICE, data=None))
    chain.add(b.event(VAULT, b.string("Vault"), "rates", data=[b.u32(1)]))
    chain.add(b.event(VAULT, b.string("Vault"), "rates", data=[b.u32(2), b.u32(3)]))
    chain.add(b.event(VAULT, b.u32(9), data=[{ALICE: 8}, KEYED]), b.event(OTHER, "noise", data=1))
    return chain


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("projects")
    (folder / "every.wasm").write_bytes(WASM)
    paid = event_spec("Paid", ["paid"], {"to": "address"}, {"amount": "i128", "memo": specs.option("string")})
    (folder / "paid.wasm").write_bytes(wasm_with_spec(paid))
    with Indexer(folder / "db", "testnet") as indexer:
        indexer.ingest(b.write_lake(folder / "ledgers", lake_events()))
        return {
            "starter": indexer.new_plugin("starter", folder / "starter"),
            "every": indexer.new_plugin("every", folder / "every", wasm=folder / "every.wasm"),
            "seen": indexer.new_plugin("seen", folder / "seen", contracts=[VAULT.lower()]),
            "both": indexer.new_plugin("both", folder / "both", wasm=folder / "paid.wasm", contracts=VAULT),
        }


def test_every_fixture_is_decoded_and_every_table_has_a_row(projects):
    assert {name: (each.failures, all(each.rows.values())) for name, each in projects.items()} == dict.fromkeys(
        projects, (0, True)
    )


def test_the_projects_pass_their_own_tests(projects):
    folder = projects["starter"].directory.parent
    assert "4 snapshots passed" in run("pytest", "--rootdir", folder, "-c", os.devnull, *projects, cwd=folder)


@pytest.mark.long
def test_the_projects_are_clean_under_ruff_and_mypy(projects, pytestconfig):
    folder = projects["starter"].directory.parent
    assert run("ruff", "check", cwd=folder) == "All checks passed!\n"
    assert "already formatted" in run("ruff", "format", "--check", cwd=folder)
    packages = [f"{name}/sidx_{name}" for name in projects]
    cache = pytestconfig.rootpath / ".mypy_cache" / "projects"
    assert "no issues" in run("mypy", "--strict", "--cache-dir", cache, *packages, cwd=folder)


def test_a_project_has_its_entry_point_and_fetches_no_sidx(projects):
    project = tomllib.loads((projects["starter"].directory / "pyproject.toml").read_text())["project"]
    assert project["entry-points"] == {"sidx": {"starter": "sidx_starter"}}
    assert not any("sidx" in each for each in project["dependencies"] + project["optional-dependencies"]["test"])


def test_a_spec_decodes_events_that_were_built_apart_from_it(projects):
    order = {"owner": ALICE, "side": b.u32(2)}
    chain = b.Chain()
    chain.add(b.deployment(VAULT, hashlib.sha256(WASM).hexdigest()))
    chain.add(
        b.event(VAULT, "order", "placed", ["Share", b.u32(3), b.i64(-4)], b"abc", data=order | {"limit": -(2**127)}),
        b.event(VAULT, "order", "placed", ["Native"], b"xyz", data=order),
        b.event(
            VAULT, "batch", data=[[order | {"limit": None}], {}, [[], [b.u32(1)]], [b.u64(5), [b.u32(6), "x"]], LATE]
        ),
        b.event(VAULT, "order", "placed", ["Gold"], b"abc", data=order),
        b.event(OTHER, "paused"),
    )
    decoded = decode(imported(projects["every"], "every"), chain)
    assert decoded.pick("every_placed", "asset", "asset_share_1", "id", "order_owner", "order_limit") == [
        ("Share", -4, "616263", ALICE, -(2**127)),
        ("Native", None, "78797a", ALICE, None),
    ]
    assert own_values(decoded["every_batch"][0]) == {
        "orders_owner": [ALICE],
        "orders_limit": [None],
        "orders_side": [2],
        "prices_keys": [],
        "prices_values": [],
        "grid": [[], [1]],
        "span_0": 5,
        "span_1_0": 6,
        "span_1_1": "x",
        "outcome_error": "0:7",
        "outcome": None,
    }
    assert (decoded.pick("decode_failures", "reason"), decoded["every_paused"]) == (["wrong_shape"], [])


def test_the_spec_of_these_tests_has_every_type():
    spec = "".join(map(repr, specs.EVERY_TYPE))
    assert {*map(int, re.findall(r"<SCSpecTypeDef \[type=(\d+)", spec))} == {*xdr.SCSpecType}


def test_names_that_clash_are_kept_apart(projects):
    tables = {table.name: table for table in imported(projects["every"], "every").tables}
    names = [column.name for column in tables["every_address"].columns]
    assert {"from", "class", "select", "null", "event_ledger", "event_contract_id", "amount", "amount_4"} < set(names)
    assert {"every_address_2", "every_failures_2"} < set(tables)


def test_a_contracts_text_stays_text_in_code_and_pages(projects):
    protocol = imported(projects["every"], "every")
    doc = next(table.doc for table in protocol.tables if table.name == "every_address")
    assert doc.startswith(specs.HOSTILE.partition("\x1b")[0] + r"\u001b[2J \u202e")
    html = markdown.markdown(text := page(protocol, {}), extensions=["tables", "fenced_code"])
    assert "&lt;script&gt;alert(1)&lt;/script&gt; [l](javascript:1)" in html
    assert not any(each in html for each in ("<script", 'href="javascript', "\x1b", "\u202e"))
    assert "<script" not in text


def test_the_lake_gives_tables_fixtures_contracts_and_code(projects):
    plugin = projects["seen"]
    assert plugin.rows == {"seen_paid": 3, "seen_vault_rates": 2, "seen_paid_2": 1, "seen_event": 1}
    role = imported(plugin, "seen").roles["contract"]
    assert (role.listed[b.TESTNET], role.listed[b.PUBNET], role.wasm) == ({VAULT: ""}, {}, {OLD_CODE: ""})
    lines = (plugin.directory / "sidx_seen/fixtures/lake.jsonl").read_text().splitlines()
    assert len(lines) == 7
    assert """("Cap", Const(U32, 1)): Event.""" in (plugin.directory / "sidx_seen/__init__.py").read_text()
    assert all(VAULT in line for line in lines)


def test_the_lake_adds_only_what_a_spec_lacks(projects):
    plugin = projects["both"]
    role = imported(plugin, "both").roles["contract"]
    assert plugin.rows == {"both_paid": 4, "both_vault_rates": 2, "both_paid_2": 1, "both_paid_3": 1, "both_event": 1}
    assert (len(role.wasm), role.members_by_wasm) == (2, False)


def test_on_another_network_the_contracts_go_in_the_settings(sidx, workdir):
    (workdir / "events.jsonl").write_text(b.event_line(b.event(VAULT, "ping")))
    sidx("ingest", "events.jsonl", "--network", "Standalone Network ; February 2017")
    assert "local_ping  1 row" in sidx("plugin", "new", "local", "--contract", VAULT).stdout
    settings = tomllib.loads((workdir / "sidx-local/sidx.toml").read_text())
    assert settings == {"plugins": {"local": {"contract": {"contracts": [VAULT]}}}}


def test_types_that_multiply_are_cut_short(sidx, workdir):
    levels = [struct_spec(f"L{n}", {f"f{i}": f"L{n + 1}" for i in range(3)}) for n in range(40)]
    (workdir / "deep.wasm").write_bytes(wasm_with_spec(*levels, event_spec("Deep", ["deep"], {"tree": "L0"})))
    sidx("plugin", "new", "deep", "--wasm", "deep.wasm")
    assert (workdir / "sidx-deep/sidx_deep/tables.py").read_text().count(" = Xdr()") == 27


@pytest.mark.parametrize("seed", range(FUZZ_SCALE))
def test_random_specs_give_clean_projects_that_decode_their_fixtures(seed, tmp_path):
    rng, files = random.Random(seed), [tmp_path / f"{number}.wasm" for number in range(1 + seed % 2)]
    for file in files:
        file.write_bytes(wasm_with_spec(*specs.random_spec(rng), sdk=rng.choice(["23.1.0", "25.3.1"])))
    plugin = Indexer().new_plugin("random", tmp_path / "random", wasm=files)
    assert (plugin.failures, all(plugin.rows.values())) == (0, True)
    run("ruff", "check", cwd=plugin.directory)
    run("ruff", "format", "--diff", cwd=plugin.directory)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["x", "--wasm", "notes.txt"], "notes.txt: not a WASM file"),
        (["x", "--wasm", "cut.wasm"], "cut.wasm: the WASM file is damaged"),
        (["x", "--wasm", "absent.wasm"], "cannot read absent.wasm"),
        (["x", "--wasm", "."], "cannot read ."),
        (["x", "--wasm", "silent.wasm"], "with --contract"),
        (["x", "--contract", ALICE], ALICE),
        (["x", "--contract", VAULT], "no database"),
        (["x", "--dir", "."], "not an empty folder"),
        (["x", "--dir", "notes.txt"], "not an empty folder"),
        (["My-Vault"], "such as my_vault"),
        (["../x"], "such as x"),
        (["blend"], "sidx itself uses the name blend"),
        (["templates"], "sidx itself uses the name templates"),
        (["soroban"], "sidx itself uses the name soroban"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(sidx, workdir, arguments, message):
    files = {"notes.txt": b"mine", "cut.wasm": WASM[:-9], "silent.wasm": wasm_with_spec(struct_spec("A", {}))}
    for name, content in files.items():
        (workdir / name).write_bytes(content)
    assert message in sidx("plugin", "new", *arguments, code=1).stderr
    assert {path.name: path.read_bytes() for path in workdir.iterdir()} == files


def test_a_contract_that_the_lake_lacks_is_refused(sidx, workdir):
    (workdir / "events.jsonl").write_text(b.event_line(b.event(OTHER, "ping")))
    sidx("ingest", "events.jsonl")
    assert f"holds nothing of {VAULT}" in sidx("plugin", "new", "x", "--contract", VAULT, code=1).stderr
    assert not (workdir / "sidx-x").exists()
