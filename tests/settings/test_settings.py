import pytest

from sidx.chains.choosing import PARSERS
from sidx.chains.stellar.networks import PUBNET, TESTNET
from sidx.chains.stellar.user_input import parse_contract
from sidx.errors import SettingsError
from sidx.settings import Settings
from sidx_decoders.stellar.strkey import encode_contract

POOL = encode_contract(bytes(range(32)))
HASH = "ab" * 32
FILE = f"""
network = "testnet"

[plugins.blend.pool]
contracts = {{ v2 = ["{POOL}"] }}
wasm = {{ v2 = ["{HASH}"] }}

[plugins.blend.factory]
contracts = ["{POOL}"]

[[tokens]]
contract = "{POOL}"
symbol = "CAFÉ"
decimals = 7
"""

pytestmark = pytest.mark.usefixtures("workdir")


def load(config=None, **options):
    return Settings.load(config, PARSERS, **options)


def test_options_come_before_variables_which_come_before_the_file(workdir, monkeypatch):
    assert (load().db, load().network) == (".sidx", None)
    (workdir / "sidx.toml").write_text('db = "file"\nnetwork = "testnet"')
    assert load(db=None).db == "file"
    monkeypatch.setenv("SIDX_DB", "variable")
    monkeypatch.setenv("SIDX_NETWORK", "")
    assert load().db == "variable"
    assert (load(db="option").db, load().network) == ("option", TESTNET)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_file_loads_however_it_was_saved(workdir, encoding, newline):
    (workdir / "sidx.toml").write_text(FILE, encoding=encoding, newline=newline)
    assert load().model_dump(include={"network", "plugins", "tokens"}) == {
        "network": TESTNET,
        "plugins": {
            "blend": {
                "pool": {"contracts": {"v2": [POOL]}, "wasm": {"v2": [HASH]}},
                "factory": {"contracts": [POOL], "wasm": {}},
            }
        },
        "tokens": [{"contract": POOL, "symbol": "CAFÉ", "decimals": 7, "ticker": None}],
    }


def test_a_directory_in_the_file_is_relative_to_the_file(workdir, monkeypatch):
    (workdir / "etc").mkdir()
    (workdir / "etc" / "other.toml").write_text('db = "data"')
    monkeypatch.setenv("SIDX_CONFIG", "etc/other.toml")
    assert load().location == "etc/data"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'netwrok = "testnet"', "sidx.toml: netwrok is not a known key; did you mean network"),
        (b"[plugins.blend.pool]\ncontract = []", r"plugins\.blend\.pool\.contract is not a known key.*mean contracts"),
        (b'[plugins.blend.pool]\ncontracts = ["CABC"]', r"plugins\.blend\.pool\.contracts\[0\]: 'CABC' is not a"),
        (b'[plugins.blend.pool]\nwasm = {v1 = ["abc"]}', r"wasm\.v1\[0\]: 'abc' is not a WASM hash"),
        (b"[[tokens]]\nname = 1", r"tokens\[0\]\.name is not a known key; the keys there are contract, symbol"),
        (b'network = "tesnet"', "'tesnet' is not a network; did you mean testnet"),
        (b'db = "~nobody-here/data"', "no such user's home directory"),
        (b"source_timeout = inf", "source_timeout: Input should be a finite number"),
        (b"db = ", "sidx.toml is not valid TOML"),
        ('db = "x"'.encode("utf-16"), "sidx.toml is not UTF-8"),
    ],
)
def test_a_mistake_in_the_file_is_named(workdir, content, message):
    (workdir / "sidx.toml").write_bytes(content)
    with pytest.raises(SettingsError, match=message):
        load()


def test_a_bad_variable_and_a_missing_file_are_named(monkeypatch):
    with pytest.raises(SettingsError, match=r"absent\.toml: No such file"):
        load("absent.toml")
    monkeypatch.setenv("SIDX_RPC_RATE_LIMIT", "fast")
    with pytest.raises(SettingsError, match="SIDX_RPC_RATE_LIMIT: Input should be a valid number"):
        load()


def test_a_password_is_in_neither_the_repr_nor_an_error(workdir):
    assert "hunter2" not in repr(load(db="http://me:hunter2@127.0.0.1"))
    (workdir / "sidx.toml").write_text('database = "http://me:hunter2@127.0.0.1"')
    with pytest.raises(SettingsError) as caught:
        load()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("given", "passphrase"),
    [
        ("pubnet", PUBNET),
        ("Mainnet", PUBNET),
        (" TESTNET ", TESTNET),
        ("(V) (;,,;) (V)", "(V) (;,,;) (V)"),
        ("\uff50ubnet", PUBNET),
        ('"Test SDF Network; September 2015"', TESTNET),
    ],
)
def test_a_network_is_a_name_or_a_passphrase(given, passphrase):
    assert load(network=given).network == passphrase


@pytest.mark.parametrize(
    "pasted",
    [
        POOL.lower(),
        f" {POOL}\r\n",
        f"{POOL[:28]} {POOL[28:]}",
        f"\u200b{POOL}\u00a0",
        f'"{POOL}",',
        f"`{POOL}`",
        f"\u201c{POOL}\u201d",
        f"https://explorer.example/public/contract/{POOL}",
        f"https://explorer.example/contract/{POOL}/storage?durability=instance",
    ],
)
def test_an_address_is_read_as_it_was_pasted(pasted):
    assert parse_contract(pasted) == POOL


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        (POOL[:10] + "Z" + POOL[11:], "wrong checksum"),
        (f"{POOL},{POOL}", "not a Stellar address"),
        (f"https://explorer.example/tx/{HASH}", "the link holds no contract address"),
    ],
)
def test_a_mistyped_address_is_refused(pasted, cause):
    with pytest.raises(SettingsError, match=cause):
        parse_contract(pasted)
