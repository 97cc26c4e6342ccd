"""A chunk with very many inputs has the engine compile its statements. They give the same rows."""

import random
from unittest.mock import Mock

import pytest
from stellar_sdk import Asset, Network, StrKey

from sidx import Address, Array, Contracts, Each, Maybe, Protocol, Row, String
from sidx.projector import chunks, job
from sidx.testing import builders as b

SHOP = b.contract("shop")


class Sale(Row, table="shop_sales"):
    buyer = Address()
    agent = Address(optional=True)
    owners = Array(Address())
    asset = String()
    token = Address(optional=True, sql="asset_contract(asset)")


def protocol(**role):
    sale = Contracts("shop", **role).event("sale", Sale.buyer, Sale.asset, Maybe(Sale.agent), data=Each(Sale.owners))
    return Protocol("shop", parsers=[sale])


def addresses(key):
    return [
        StrKey.encode_ed25519_public_key(key),
        StrKey.encode_contract(key),
        StrKey.encode_med25519_public_key(key + key[:8]),
        StrKey.encode_claimable_balance(b"\0" + key),
        StrKey.encode_liquidity_pool(key),
    ]


@pytest.mark.parametrize(("least", "is_compiled"), [(160, True), (161, False)])
def test_addresses_of_every_kind_equal_the_sdks(lake, monkeypatch, least, is_compiled):
    monkeypatch.setattr(chunks, "BULK_INPUTS", least)
    monkeypatch.setitem(job._COMPILING, "min_count_to_compile_expression", 0)
    monkeypatch.setattr(job, "run_for", run := Mock(wraps=job.run_for))
    dice, expected, events = random.Random(1), [], []
    for key in [bytes(32), b"\xff" * 32, *(dice.randbytes(32) for _ in range(30))]:
        owners = addresses(key)
        asset = Asset("A" * dice.randint(1, 12), owners[0])
        for buyer in owners:
            agent, is_asset = dice.choice([None, *owners]), dice.random() < 0.8
            text = f"{asset.code}:{asset.issuer}" if is_asset else asset.code
            events.append(b.event(SHOP, "sale", buyer, b.string(text), *filter(None, [agent]), data=owners))
            token = asset.contract_id(Network.PUBLIC_NETWORK_PASSPHRASE) if is_asset else None
            expected.append((buyer, agent, owners, token))
    lake.load_excerpt(*(b.event_line(event, 100, 1, 0, number) for number, event in enumerate(events)))
    lake.backfill(protocol(pubnet=[SHOP]))
    assert run.call_args.args[-1]["compile_expressions"] == is_compiled
    assert lake.rows("shop_sales", "buyer, agent, owners, token") == expected


@pytest.mark.parametrize(("role", "commits"), [({"pubnet": [SHOP]}, 8), ({"any_contract": True}, 2)])
def test_a_chunk_holds_more_of_the_inputs_that_can_be_no_failures(lake, monkeypatch, role, commits):
    sale = b.event(SHOP, "sale", SHOP, b.string("native"), data=[])
    lake.load_excerpt(*(b.event_line(sale, 100 * step, 1, 0, number) for step in range(1, 9) for number in range(4)))
    monkeypatch.setattr(chunks, "CHUNK_INPUTS", 4)
    steps = []
    assert lake.backfill(protocol(**role), progress=lambda done, _: steps.append(done)).rows == {"shop_sales": 32}
    assert len(steps) == commits
