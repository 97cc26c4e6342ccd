"""The slips of a first day on an EVM chain, and what each is told."""

import json

import pytest

from sidx import Indexer
from sidx.chains.choosing import network_name, parse_contract, parse_network
from sidx.chains.evm.sources import open_sources
from sidx.chains.stellar.networks import PUBNET
from sidx.chains.stellar.sources import open_sources as open_stellar
from sidx.errors import BoundsError, PluginError, SettingsError, SourceError
from sidx.evm import Contracts, Protocol, Row, Uint256
from sidx.lake.tables import datasets_to_load
from sidx.projector import Projector
from sidx.testing import builders, evm
from tests.support.evm_lake import TOKEN, VAULT, busy_chain
from tests.support.evm_node import FRAMES, TRACES, FakeNode

CHECKSUMMED = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed"  # An example of EIP-55.


@pytest.mark.parametrize("digits", [CHECKSUMMED[2:], CHECKSUMMED[2:].lower(), CHECKSUMMED[2:].upper()])
@pytest.mark.parametrize("form", ["{}", "0x{}", " '0X{}' ", "https://explorer.example/address/0x{}#code"])
def test_an_address_is_read_as_it_is_pasted(form, digits):
    assert parse_contract(form.format(digits)) == CHECKSUMMED.lower()


@pytest.mark.parametrize(
    ("text", "words"), [(CHECKSUMMED.replace("5aA", "5aa"), "wrong checksum"), (CHECKSUMMED[3:], "40 hex digits")]
)
def test_a_mistyped_address_is_refused(text, words):
    with pytest.raises(SettingsError, match=words):
        parse_contract(text)


def test_a_network_has_the_name_that_cryo_gives_it():
    assert (parse_network("Sepolia"), network_name("evm:8453")) == ("evm:11155111", "base")


@pytest.mark.parametrize(("opener", "network"), [(open_sources, "evm:1"), (open_stellar, PUBNET)])
@pytest.mark.parametrize(
    "text",
    ["127.0.0.1:9/v2/SECRET", "node.example/SECRET", "localhost?key=SECRET", "me:SECRET@node", "me:SECRET/x@node"],
)
def test_a_url_without_its_scheme_does_not_show_its_key(workdir, opener, network, text):
    with pytest.raises(SourceError, match="start it with http://") as caught:
        opener([text], network)
    assert "SECRET" not in str(caught.value)


def test_a_folder_may_be_named_like_a_host(workdir):
    (workdir / "node.example" / "blocks").mkdir(parents=True)
    assert [source.name for source in open_sources(["node.example/blocks"], "evm:1")] == ["node.example/blocks"]


@pytest.mark.parametrize("options", [[], ["--network", "evm:31337"], ["--contract", VAULT]])
def test_an_abi_given_as_wasm_is_pointed_to_its_option(sidx, workdir, options):
    (workdir / "V.abi").write_text(json.dumps([{"type": "event", "name": "Paid", "inputs": [{"type": "uint8"}]}]))
    assert "give it with --abi" in sidx("plugin", "new", "x", "--wasm", "V.abi", *options, code=1).stderr


def test_a_forgotten_network_is_pointed_out_and_can_still_be_given(sidx):
    with FakeNode(chain := busy_chain(2, first=0)) as node:
        refusal = sidx("ingest", node.url, "--datasets", "blocks", code=1).stderr
        loaded = sidx("ingest", node.url, "--datasets", "blocks", "--network", "ethereum").stdout
    assert PUBNET in refusal
    assert "--network" in refusal
    assert loaded == f"Loaded 2 blocks ({chain[0].number}-{chain[1].number}).\n"


@pytest.fixture(scope="module")
def location(tmp_path_factory):
    return tmp_path_factory.mktemp("db")


def test_a_token_of_another_chain_is_refused(location):
    with Indexer(location, "ethereum", tokens=[{"contract": builders.contract(1), "symbol": "X"}]) as indexer:
        with pytest.raises(SettingsError, match="of another chain than the database, which is on ethereum"):
            indexer.writer()
        assert list(indexer.query("EXISTS tokens")) == [(0,)]


def test_too_many_confirmations_and_wrong_bounds_are_explained_in_blocks(location):
    with FakeNode(busy_chain(3, first=0)) as node, Indexer(location, "ethereum", confirmations=100) as indexer:
        with pytest.raises(SourceError, match="block 0 has too few confirmations; its head is 2"):
            indexer.ingest(node.url)
        with pytest.raises(BoundsError, match="there is no block from 2 to 1"):
            indexer.ingest(node.url, 2, 1)


@pytest.mark.parametrize("length", [1, 3])
def test_the_first_block_gets_no_dataset_that_its_node_lacks(tmp_path, length):
    with FakeNode(busy_chain(length, first=0)) as node, Indexer(tmp_path, "ethereum") as indexer:
        node.without, before = {TRACES, "debug_traceBlockByNumber"}, datasets_to_load(indexer.writer(), None)
        with pytest.raises(SourceError, match=r"cannot give the traces .* with --datasets"):
            indexer.ingest(node.url, datasets=["traces", "contracts"])
        assert datasets_to_load(indexer.writer(), None) == before
        assert indexer.ingest(node.url, datasets=["logs"]).loaded.last == length - 1


def test_the_first_block_gets_no_dataset_that_its_recordings_lack(tmp_path):
    chain = busy_chain(2, first=0)
    del chain[1].replies[TRACES], chain[1].replies[FRAMES]
    [source] = open_sources([evm.write_recordings(tmp_path, chain)], "evm:1")
    with pytest.raises(SourceError, match="cannot give the traces of block 1"):
        source.page([0], ["block", "traces"])


def test_a_call_may_become_an_invocation_but_not_the_reverse(location, tmp_path):
    def protocol(kind):
        class Paid(Row, table="till_paid"):
            amount = Uint256()

        step = getattr(Contracts("till", ethereum=[VAULT]), kind)
        return Protocol("till", "A till.", parsers=[step("pay", Paid.amount)])

    chain = busy_chain(0)
    chain.add(evm.call(VAULT, "pay(uint256)", 1))
    chain.add(evm.call(TOKEN, inside=[evm.call(VAULT, "pay(uint256)", 2)]))
    with Indexer(location, "ethereum") as indexer:
        indexer.ingest(evm.write_recordings(tmp_path, chain), datasets=["transactions", "traces"])
        for kind, amounts in ("call", [(1,)]), ("invocation", [(1,), (2,)]):
            Projector(indexer.writer(), protocol(kind)).backfill()
            assert indexer.writer().rows("SELECT amount FROM till_paid ORDER BY 1") == amounts
        with pytest.raises(PluginError, match=f"rows of 1 inputs .* the first in block {chain[1].number}"):
            Projector(indexer.writer(), protocol("call")).backfill()
