import pytest

from sidx import PUBNET, contract_address
from sidx.testing import builders as b
from sidx.testing import decode, decode_cases
from sidx_defindex import deployments as ids
from sidx_defindex import fixtures
from sidx_defindex.fixtures import (
    FACTORY,
    FIXED,
    USDC,
    VARIABLE,
    VAULT,
    XLM,
    create,
    deposit,
    funds,
    of_strategy,
    of_vault,
    stored,
)


def nth_vault(ordinal):
    return contract_address(FACTORY, ordinal.to_bytes(4, "big") + bytes(28), PUBNET)


END = ids.FACTORIES[FACTORY]
SKIPPED, LATE, UNMADE = (nth_vault(END + ahead) for ahead in (0, 3, 4))
ODD = b.contract("made with another salt")
FORGER, UNPROVEN, HIJACKED = b.contract("forger"), b.contract("unproven"), ids.VAULTS[5]
OWN_CODE = b.wasm_hash("a stranger's")


def test_every_parser_and_version(assert_snapshot):
    assert assert_snapshot("defindex", fixtures.ledgers()).failures == []


def test_the_computed_list_holds_vaults_known_on_pubnet():
    assert ids.VAULTS[0] == "CCFWKCD52JNSQLN5OS4F7EG6BPDT4IRJV6KODIEIZLWPM35IKHOKT6S2"
    assert ids.VAULTS[43] == "CCA2ZJP5BVRXYTQH4FAGHCAUMRYCXVC4CRYC2NXHWMR7TIVX36U7F5HR"


@pytest.fixture(scope="module")
def pick():
    flow = {"amount": 1, "from": VAULT}
    cases = {
        "vaults": [deposit(vault, [1]) for vault in (VAULT, SKIPPED, LATE, ODD, UNMADE)],
        "strategies": [
            of_strategy("deposit", flow, each) for each in (FIXED, ids.STRATEGIES[0], b.contract("stranger"))
        ],
        "late": [create({USDC: [FIXED, VARIABLE], XLM: []}), stored(END + 3, LATE)],
        "twins": [create({XLM: []}), stored(7, nth_vault(7)), create({USDC: []}), stored(8, ODD)],
        "no assets": [create({}), stored(9, nth_vault(9))],
        "code": [
            b.sighting(FIXED, ids.STRATEGY_WASM["current"][0]),
            b.deployment(FORGER, OWN_CODE),
            b.upgrade(HIJACKED, ids.VAULT_WASM["current"][0], OWN_CODE),
        ],
        "a stranger's vault": [create({USDC: [FORGER, UNPROVEN]}), stored(5, HIJACKED)],
        "forged": [*(of_strategy("deposit", flow, each) for each in (FORGER, UNPROVEN)), deposit(HIJACKED, [10**30])],
        "shares": [deposit(VAULT, [1, 2])],
        "early shape": [deposit(LATE, [1, 2]), deposit(VAULT, [3])],
        "unequal": [deposit(VAULT, [1, 2], [funds(USDC, 100, FIXED)])],
        "empty": [deposit(VAULT, [], []), of_vault("dfees", distributed_fees=[])],
        "harvest": [of_strategy("harvest", flow)],
        "unreadable": [
            of_vault("deposit", amounts=[b.u32(1)]),
            of_vault("harvest"),
            of_strategy("deposit", flow, VAULT),
        ],
    }
    return decode_cases("defindex", cases)


def test_vaults_past_the_list_are_found_even_where_their_creation_is_not_in_the_lake(pick):
    assert pick("vaults", "defindex_vault_flows", "contract_id") == [VAULT, SKIPPED, LATE, ODD]


def test_strategies_are_found_backwards_with_their_asset(pick):
    found = pick("strategies", "defindex_strategy_flows", "contract_id", "asset")
    assert found == [(FIXED, USDC), (ids.STRATEGIES[0], ids.USDC)]


def test_vaults_past_the_list_are_found_without_storage(tmp_path):
    chain = b.Chain()
    chain.add(create({USDC: []}), create({XLM: []}), *(deposit(vault, [1]) for vault in (LATE, nth_vault(2047), ODD)))
    (tmp_path / "events.jsonl").write_text("".join(b.event_lines(chain)))
    decoded = decode("defindex", tmp_path / "events.jsonl")
    assert decoded.pick("defindex_vault_flows", "contract_id") == [LATE, nth_vault(2047)]
    assert decoded.pick("defindex_vaults", "ordinal", "vault", "vaults_so_far") == [(None, None, [])] * 2
    assert [len(each) for each in decoded.pick("defindex_vaults", "possible_vaults")] == [0, 2048]


def test_a_strangers_code_reports_no_flow_of_a_real_asset(pick):
    assert pick("forged", "defindex_strategy_flows", "contract_id", "asset") == [(UNPROVEN, None)]
    assert pick("forged", "defindex_vault_flows", "amount") == []
    assert pick("forged", "decode_failures", "reason") == ["unknown_wasm"] * 2


def test_the_shares_of_a_deposit_are_counted_once(pick):
    assert pick("shares", "defindex_vault_flows", "amount", "df_tokens") == [(1, 8), (2, None)]


@pytest.mark.parametrize(("case", "vaults"), [("late", [(END + 3, LATE)]), ("twins", [(None, None)] * 2)])
def test_an_ordinal_is_given_only_where_it_is_certain(pick, case, vaults):
    assert pick(case, "defindex_vaults", "ordinal", "vault") == vaults
    assert set(pick(case, "defindex_vault_strategies", "vault")) == {vaults[0][1]}


def test_nested_lists_give_a_row_for_each_strategy_and_keep_empty_ones(pick):
    columns = ("item_index", "asset_index", "asset", "strategy")
    assert pick("late", "defindex_vault_strategies", *columns) == [
        (0, 0, USDC, FIXED),
        (1, 0, USDC, VARIABLE),
        (2, 1, XLM, None),
    ]
    assert pick("no assets", "defindex_vault_strategies", *columns) == [(0, None, None, None)]


@pytest.mark.parametrize(
    ("case", "flows"),
    [
        ("early shape", [(USDC, 1, None), (XLM, 2, None), (None, 3, None)]),
        ("unequal", [(None, 1, None), (None, 2, None)]),
        ("empty", [(None, None, None)]),
    ],
)
def test_an_amount_gets_its_own_asset_or_none(pick, case, flows):
    assert pick(case, "defindex_vault_flows", "asset", "amount", "idle_before") == flows


def test_fees_of_nothing_are_kept(pick):
    assert pick("empty", "defindex_fees", "entry_index", "amount") == [(None, None)]


def test_a_harvest_is_no_flow_of_the_asset(pick):
    assert pick("harvest", "defindex_strategy_flows", "asset", "amount") == [(None, 1)]


def test_what_cannot_be_read_is_a_failure(pick):
    assert pick("unreadable", "decode_failures", "reason") == ["wrong_shape", "unknown_event", "unknown_event"]
