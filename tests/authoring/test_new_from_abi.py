"""`sidx plugin new --abi`: what it writes decodes the contract's logs and calls, passes its own test, and is clean."""

import json
import os
from pathlib import Path

import markdown
import pytest

from sidx import Indexer
from sidx.authoring.evm.abi import read_abi
from sidx.authoring.pages import page
from sidx.testing import builders, decode, evm
from tests.support.anvil import PACKAGES
from tests.support.projects import imported, run

VAULT, ALICE, BOB = evm.contract("vault"), evm.account("alice"), evm.account("bob")
HOSTILE = '"""\\\x1b[2J\u202e\'); DROP TABLE x; <script>alert(1)</script> {{ 1 }}\n'


def parameter(spelt, *components):
    abi_type, *words = spelt.split(" ")
    named = {"type": abi_type, "name": " ".join(word for word in words if word != "indexed")}
    return (
        named | ({"indexed": True} if "indexed" in words else {}) | ({"components": components} if components else {})
    )


def entry(kind, name, *inputs, **others):
    return {"type": kind, "name": name, "inputs": [parameter(x) if isinstance(x, str) else x for x in inputs], **others}


LEG = parameter("address to"), parameter("uint96[] amounts"), parameter("string")
PAID = entry("event", "Paid", "address indexed from", "uint256 amount")
ABI = [
    PAID,
    entry("event", "Paid", "address indexed from", "int24 amount", "bytes4"),
    entry(
        "event",
        "Routed",
        parameter("tuple[] legs", *LEG),
        "bool[2][] grid",
        parameter("tuple one", parameter("bytes b")),
    ),
    entry("event", "Named", "string indexed name", parameter("tuple[2] indexed legs", *LEG), "function callback"),
    entry("event", "Note", "bytes4 indexed sig", "address indexed", "bytes", anonymous=True),
    entry("event", "Address", "address address", "uint8 class", "uint8 _class", "uint8 blockNumber", f"bool {HOSTILE}"),
    entry("event", "$"),
    entry("function", "pay", "address to", "uint256 caller", stateMutability="payable"),
    entry("function", "fund", stateMutability="payable"),
    entry("function", "pause", stateMutability="nonpayable"),
    entry("function", "owed", "address who", stateMutability="view"),
    {"name": "owedBefore", "inputs": [parameter("address")], "constant": True},
    entry("error", "Late", "uint256 by"),
    entry("event", "Rate", "ufixed128x18 rate"),
    entry("event", "Huge", "uint8[99999][99999] cells"),
    entry("event", HOSTILE),
    entry("event", "Twin", "uint256", anonymous=True),
    entry("event", "OtherTwin", "uint256", anonymous=True),
]


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("projects")
    (folder / "abi.json").write_text(json.dumps(ABI))
    with Indexer(folder / "db", "evm:31337") as local, Indexer(folder / "db") as unbound:
        return {
            "every": unbound.new_plugin("every", folder / "every", abi=folder / "abi.json", contracts=VAULT),
            "starter": local.new_plugin("starter", folder / "starter"),
        }


def test_each_event_and_each_function_worth_one_has_a_table_with_one_row(projects):
    tables = ["paid", "paid_2", "routed", "named", "note", "address", "event", "pay_call", "fund_call"]
    every, starter = projects.values()
    assert (every.rows, every.failures, every.network) == ({f"every_{name}": 1 for name in tables}, 0, "ethereum")
    assert (starter.rows, starter.network) == ({"starter_deposit": 1, "starter_withdraw": 1}, "evm:31337")


def test_the_readme_loads_blocks_of_the_projects_network(projects):
    for name, network in ("every", "ethereum"), ("starter", "evm:31337"):
        assert f"\nsidx ingest NODE_URL --network {network} " in (projects[name].directory / "README.md").read_text()


def test_what_gets_no_table_is_listed_with_its_cause(projects):
    assert [each.rpartition(": ")[2] for each in projects["every"].unused] == [
        "sidx does not read the type ufixed128x18",
        "its arrays are too large",
        "its name is no identifier",
        "its logs cannot be told from those of OtherTwin",
        "its logs cannot be told from those of Twin",
    ]


def test_the_plugin_decodes_what_was_built_apart_from_its_fixtures(projects):
    legs = [(ALICE, [1, 2], "rent"), (BOB, [], "")]
    decoded = decode(
        imported(projects["every"], "every"),
        evm.log(VAULT, "Paid(address indexed, int24, bytes4)", ALICE, -5, b"abcd"),
        evm.log(VAULT, "Routed((address, uint96[], string)[], bool[2][], (bytes))", legs, [[True, False]], (b"\1",)),
        evm.log(VAULT, "Named(string indexed, (address, uint96[], string)[2] indexed, function)", "x", legs, bytes(24)),
        evm.log(VAULT, "Note(bytes4 indexed, address indexed, bytes) anonymous", b"abcd", BOB, b"\2"),
        evm.log(VAULT, "Address(address, uint8, uint8, uint8, bool)", BOB, 1, 2, 3, True),
        evm.transaction(evm.call(VAULT, "pay(address, uint256)", BOB, 7, value=9), sender=ALICE),
        evm.log(evm.contract("stranger"), "Paid(address indexed, uint256)", ALICE, 5),
    )
    assert decoded.pick("every_paid_2", "from", "amount", "arg_2") == [(ALICE, -5, "0x61626364")]
    assert decoded.pick("every_routed", "legs_to", "legs_amounts", "legs_2", "grid", "one_b") == [
        ([ALICE, BOB], [[1, 2], []], ["rent", ""], [[True, False]], "0x01")
    ]
    assert decoded.pick("every_named", "name_hash") == ["0x" + evm.keccak(b"x").hex()]
    assert decoded.pick("every_note", "sig", "arg_1", "arg_2") == [("0x61626364", BOB, "0x02")]
    clashing = "address", "event_address", "class", "class_2", "event_block_number"
    assert decoded.pick("every_address", *clashing) == [(VAULT, BOB, 1, 2, 3)]
    assert decoded.pick("every_pay_call", "to", "caller", "caller_2", "call_value") == [(BOB, 7, ALICE, 9)]
    assert (decoded["every_paid"], decoded.failures) == ([], [])


def test_the_text_of_an_abi_stays_text(projects):
    sources = "".join(path.read_text() for path in projects["every"].directory.rglob("*.py"))
    html = markdown.markdown(page(imported(projects["every"], "every"), {}), extensions=["tables", "fenced_code"])
    assert "&lt;script&gt;alert(1)&lt;/script&gt; {{ 1 }}" in html
    assert "<script" not in html
    assert not {"\x1b", "\u202e"} & {*sources, *html}


@pytest.mark.slow
def test_the_projects_pass_their_own_tests_and_are_clean(projects, pytestconfig):
    folder, cache = projects["every"].directory.parent, pytestconfig.rootpath / ".mypy_cache" / "projects"
    assert "2 snapshots passed" in run("pytest", "--rootdir", folder, "-c", os.devnull, *projects, cwd=folder)
    assert run("ruff", "check", cwd=folder) == "All checks passed!\n"
    assert "already formatted" in run("ruff", "format", "--check", cwd=folder)
    packages = [f"{name}/sidx_{name}" for name in projects]
    assert "no issues" in run("mypy", "--strict", "--cache-dir", cache, *packages, cwd=folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("artifact", "tables"),
    [
        ("@openzeppelin/contracts/build/contracts/ERC1155.json", 7),
        ("@uniswap/v3-periphery/artifacts/contracts/SwapRouter.sol/SwapRouter.json", 15),
    ],
)
def test_a_real_artifact_gives_tables_that_its_fixtures_fill(artifact, tables, tmp_path):
    if not (PACKAGES / artifact).exists():
        pytest.skip("the real contracts are absent: run `make evm-tools`")
    plugin = Indexer(tmp_path / "db").new_plugin("real", tmp_path / "real", abi=PACKAGES / artifact)
    assert (list(plugin.rows.values()), plugin.failures, plugin.unused) == ([1] * tables, 0, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "saved",
    [
        [PAID],
        {"_format": "hh-sol-artifact-1", "abi": [PAID], "bytecode": "0x00"},
        {"abi": [PAID], "bytecode": {"object": "0x00"}, "metadata": {"output": {"abi": []}}},
        {"compiler": {}, "output": {"abi": [PAID]}},
        {"status": "1", "message": "OK", "result": json.dumps([PAID])},
        {"status": "1", "result": [{"SourceCode": "", "ABI": json.dumps([PAID])}]},
        json.dumps([PAID]),
    ],
)
def test_every_form_of_a_file_gives_the_same_entries(saved, encoding, tmp_path):
    (tmp_path / "abi").write_text(json.dumps(saved, indent=2), encoding, newline="\r\n")
    assert [each.spelt(with_names=True) for each in read_abi(tmp_path / "abi")] == [
        "Paid(address indexed from, uint256 amount)"
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "f is not an ABI, or a Foundry or Hardhat artifact: it is not JSON"),
        (json.dumps([PAID])[:-9], "it is not JSON"),
        ('{"name": "a package"}', "has no key `abi`"),
        ('{"status": "0", "result": "Contract source code not verified"}', "says 'Contract source code not verified'"),
        ('["event Paid(uint256)"]', "signatures as text"),
        ('{"contracts": {"A.sol": {}}}', "a whole build"),
        ('[{"name": "alice", "age": 3}]', "declares no event"),
        ('[{"id": 1}]', "holds no event and no function"),
        ('[{"type": "event", "name": "A", "inputs": [{"name": "a"}]}]', "at [0]['inputs'][0]['type'], field required"),
        ("[" * 100_000, "is not an ABI"),
        ("[]", "f declares no event"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_is_no_abi_is_named_as_such(sidx, workdir, content, message):
    Path("f").write_text(content)
    assert message in sidx("plugin", "new", "x", "--abi", "f", code=1).stderr
    assert list(workdir.iterdir()) == [workdir / "f"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--contract", VAULT], "give the contract's ABI with --abi"),
        (["--abi", "f", "--wasm", "g"], "g and f are of two"),
        (["--abi", "f", "--contract", builders.contract(1)], "and f are of two"),
        (["--abi", "f", "--network", "testnet"], "give a --network such as ethereum"),
        (["--wasm", "f", "--network", "gnosis"], "give a --network such as pubnet"),
        (["--abi", "absent.json"], "cannot read absent.json"),
    ],
)
def test_options_that_do_not_go_together_are_refused(sidx, arguments, message):
    assert message in sidx("plugin", "new", "x", *arguments, code=1).stderr
