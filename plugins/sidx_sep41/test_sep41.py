import pytest
from stellar_sdk import MuxedAccount, StrKey

from sidx import TESTNET, Indexer
from sidx.testing import builders as b
from sidx.testing import decode
from sidx_sep41.deployments import ASSETS
from sidx_sep41.fixtures import ADMIN, ALICE, BOB, CUSTOM, GOLD, ISSUER, classic, contract_of, ledgers

IMPOSTOR, WATCHED, NFT = (b.contract(name) for name in ("impostor", "watched", "nft"))
TESTNET_USDC = "USDC:GBBD47IF6LWK7P7MDEVSCWR7DPUWV3NY3DTQEVFL4NAT4AQH3ZLLFLA5"
WIDE = [40000005972900000000, -1, 0, 2**63, 2**127 - 1, -(2**127)]
RECIPIENTS = [
    MuxedAccount(BOB, 7).account_muxed,
    StrKey.encode_claimable_balance(bytes(range(33))),
    StrKey.encode_liquidity_pool(bytes(range(32))),
    CUSTOM,
    ALICE,
]
CODES = ["A", "ABCD", "ABCDE", "abcdefghijk9"]
CLAIMS = [
    GOLD,
    "native",
    "",
    ":",
    "GOLD",
    f":{ISSUER}",
    f"THIRTEENCHARS:{ISSUER}",
    GOLD[:-1],
    "GOLD:G" + "1" * 55,
    "a\0",
]
BODIES = [
    ({"amount": 1, "to_muxed_id": b.string("")}, "", "string"),
    ({"amount": 1, "to_muxed_id": b.u64(0)}, "0", "u64"),
    ({"amount": 1, "to_muxed_id": b"\xab" * 32}, "ab" * 32, "bytes"),
    ({"amount": 1, "to_muxed_id": None}, None, None),
    ({"amount": 1, "to_muxed_id": [b.u32(5)]}, None, None),
    ({"aaa": {"amount": 9}, "amount": 1, "note": [[8], "x"], "to_muxed_id": b.u64(5), "zzz": None}, "5", "u64"),
    ({"amount": 1, "note": {"to_muxed_id": b.u64(6)}}, None, None),
]


def transfer(emitter, *asset, data=1):
    return b.event(emitter, "transfer", ALICE, BOB, *map(b.string, asset), data=data)


def approve(spender, amount):
    return b.event(WATCHED, "approve", ALICE, spender, data=[amount, b.u32(9)])


# One ledger each.
CASES = {
    "wide": [transfer(CUSTOM, data=amount) for amount in WIDE],
    "mints": [
        classic("mint", *admin, ALICE, data=body)
        for admin in ([ADMIN], [])
        for body in (5, {"amount": 5, "to_muxed_id": b.u64(7)})
    ],
    "issuer before CAP-67": [
        classic("transfer", sender, recipient, data=amount)
        for sender, recipient, amount in [(ISSUER, ALICE, 100), (ALICE, ISSUER, 30), (ISSUER, ISSUER, 5)]
    ],
    "issuer since CAP-67": [
        classic("mint", ALICE, data=100),
        classic("burn", ALICE, data=30),
        classic("transfer", ISSUER, ISSUER, data=5),
    ],
    "not its issuer": [
        b.event(IMPOSTOR, "transfer", ISSUER, ALICE, b.string(GOLD), data=1),
        b.event(CUSTOM, "transfer", ISSUER, ALICE, data=1),
        classic("transfer", ISSUER, ALICE, data=1, asset=f"GOLD:{BOB}"),
        classic("transfer", ISSUER, ALICE, data=1, asset="native"),
    ],
    "allowances": [
        b.event(CUSTOM, "approve", ALICE, BOB, data={"amount": 5, "live_until_ledger": b.u32(2000)}),
        b.event(CUSTOM, "approve", ALICE, BOB, data={"amount": 7, "expiration_ledger": b.u32(3000)}),
    ],
    "recipients": [classic("transfer", ALICE, to, data=1) for to in RECIPIENTS],
    "codes": [classic("burn", ALICE, data=1, asset=f"{code}:{ISSUER}") for code in CODES],
    "claims": [transfer(IMPOSTOR, claim) for claim in CLAIMS],
    "other network": [transfer(contract_of(GOLD, TESTNET), GOLD)],
    "bodies": [transfer(CUSTOM, data=body) for body, _, _ in BODIES],
    "binary memo": [transfer(CUSTOM, data={"amount": 1, "to_muxed_id": b.string(b"\xff\0")})],
    "watched": [
        transfer(WATCHED),
        transfer(WATCHED, "native"),
        b.event(WATCHED, b.string("transfer"), ALICE, BOB, data=1),
    ],
    "poison": [
        approve(to, amount)
        for to, amount in [(BOB, 1), (BOB, -1), (BOB, 0), (b.u32(1), 2), (b.string("a\0"), 3), (BOB, 4)]
    ],
    "not tokens": [
        transfer(NFT, data=b.u32(1)),
        transfer(NFT, data={"token_id": 1}),
        b.event(NFT, "set_admin", ADMIN, data=BOB),
        b.event(NFT, "fee", ALICE, data=1),
        b.event(contract_of(GOLD), "fee", ALICE, data=1),
    ],
    "fees": [b.transaction(b.call(NFT, "f"), fee=500, refund=200, successful=False)],
}


@pytest.fixture(scope="module")
def decoded():
    chain = b.Chain()
    for events in CASES.values():
        chain.add(*events)
    return decode("sep41", chain, contracts={"token": [WATCHED]})


@pytest.fixture(scope="module")
def cases(decoded):
    def pick(case, *columns, table="sep41_movements"):
        rows = [row for row in decoded[table] if row["ledger"] == 1000 + list(CASES).index(case)]
        return [tuple(row[name] for name in columns) if len(columns) > 1 else row[columns[0]] for row in rows]

    return pick


def test_events(assert_snapshot):
    assert_snapshot("sep41", ledgers())


def test_amounts_keep_all_128_bits(cases):
    assert cases("wide", "amount") == WIDE


def test_every_form_of_mint_credits_the_holder(cases):
    assert cases("mints", "admin", "to", "amount", "to_muxed_id", "asset") == [
        (admin, ALICE, 5, muxed_id, GOLD) for admin in (ADMIN, None) for muxed_id in (None, "7")
    ]


@pytest.mark.parametrize("case", ["issuer before CAP-67", "issuer since CAP-67"])
def test_an_issuers_payments_change_the_supply_in_either_form(cases, case):
    assert cases(case, "kind", "from", "to", "amount") == [
        ("mint", None, ALICE, 100),
        ("burn", ALICE, None, 30),
        ("transfer", ISSUER, ISSUER, 5),
    ]


def test_only_a_proven_assets_own_issuer_mints_by_paying(cases):
    assert cases("not its issuer", "kind", "from", "to") == [("transfer", ISSUER, ALICE)] * 4


def test_an_allowances_end_may_have_either_name(cases):
    assert cases("allowances", "amount", "live_until_ledger", table="sep41_approvals") == [(5, 2000), (7, 3000)]


def test_any_kind_of_address_receives(cases):
    assert cases("recipients", "to") == RECIPIENTS


def test_codes_of_any_length_are_proven(cases):
    assert cases("codes", "is_sac", "asset", "claimed_asset") == [(True, f"{code}:{ISSUER}", None) for code in CODES]


def test_naming_an_asset_does_not_make_a_contract_that_asset(cases):
    assert cases("claims", "is_sac", "asset", "claimed_asset") == [(False, None, claim) for claim in CLAIMS]
    assert cases("other network", "is_sac") == [False]


def test_maps_give_their_muxed_id_whatever_else_they_hold(cases):
    assert cases("bodies", "amount", "to_muxed_id", "to_muxed_id_type") == [(1, *rest) for _, *rest in BODIES]


def test_a_memo_keeps_its_bytes(decoded):
    memos = decoded.query("SELECT hex(to_muxed_id) AS memo FROM sep41_movements WHERE NOT isValidUTF8(to_muxed_id)")
    assert [row.memo for row in memos] == ["FF00"]


def test_every_event_of_a_listed_token_is_accounted_for(cases):
    assert cases("watched", "tx_index") == [1, 2]
    assert cases("watched", "tx_index", "reason", table="decode_failures") == [(3, "unknown_event")]


def test_odd_values_stop_nothing(cases):
    assert cases("poison", "amount", table="sep41_approvals") == [1, -1, 0, 4]
    assert cases("poison", "reason", table="decode_failures") == ["wrong_shape"] * 2


@pytest.mark.parametrize("table", ["sep41_movements", "sep41_admin_events", "sep41_tx_fees", "decode_failures"])
def test_other_uses_of_the_names_give_nothing(cases, table):
    assert cases("not tokens", "contract_id", table=table) == []


def test_a_failed_transaction_pays_and_is_refunded(cases):
    assert cases("fees", "stage", "amount", table="sep41_tx_fees") == [("before_all_txs", 500), ("after_all_txs", -200)]


def tokens(rows):
    return {row["contract_id"]: (row["symbol"], row["decimals"], row["asset"], row["is_classic"]) for row in rows}


def test_tokens_knows_decimals_only_of_proven_assets(decoded):
    found = tokens(decoded["tokens"])
    assert len(found) == len(decoded["tokens"])
    assert found[contract_of(GOLD)] == ("GOLD", 7, GOLD, True)
    assert found[CUSTOM] == found[IMPOSTOR] == (None, None, None, False)
    assert NFT not in found


def test_the_main_tokens_need_no_event(decoded):
    found = tokens(decoded["tokens"])
    assert found[contract_of("native")] == ("XLM", 7, "native", True)
    for contract, asset in ASSETS.items():
        assert contract == contract_of(asset)
        assert found[contract] == (asset.split(":")[0].replace("native", "XLM"), 7, asset, True)


def test_another_network_has_its_own_native_asset_and_none_of_pubnets():
    chain = b.Chain(passphrase=TESTNET, protocol=22)
    chain.add(b.transaction(b.call(NFT, "f"), fee=500, refund=200))
    decoded = decode("sep41", chain)
    assert decoded.pick("tokens", "contract_id", "symbol") == [
        (contract_of(TESTNET_USDC, TESTNET), "USDC"),
        (contract_of("native", TESTNET), "XLM"),
    ]
    assert decoded.pick("tokens", "is_canonical") == [True, True]
    assert decoded.pick("sep41_tx_fees", "stage", "amount") == [("before_all_txs", 500), ("after_tx", -200)]


def test_an_operators_tokens_outrank_the_plugins(decoded, tmp_path):
    listed = {CUSTOM: 'symbol = "CUS"\ndecimals = 18', contract_of(GOLD): 'symbol = "Gold"'}
    config = tmp_path / "sidx.toml"
    config.write_text("".join(f'[[tokens]]\ncontract = "{key}"\n{rest}\n' for key, rest in listed.items()))
    with Indexer(db=decoded.location, config=config) as indexer:
        indexer.backfill("sep41")
        found = tokens(row._asdict() for row in indexer.query("SELECT * FROM tokens").rows())
    assert found[CUSTOM] == ("CUS", 18, None, False)
    assert found[contract_of(GOLD)] == ("Gold", 7, GOLD, True)
