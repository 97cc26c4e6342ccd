"""Swaps through the real contracts are in `dex_trades`, with the amounts that the pools' balances show."""

import json

import pytest

from sidx.evm import Ignored, Indexed
from sidx.registry import Registry
from tests.support.anvil import Anvil, artifact, needs_anvil
from tests.support.uniswap import Uniswap

pytestmark = [needs_anvil, pytest.mark.slow]

ONE = 10**18
TRADE = "protocol, transaction_hash, pool, trader, token_sold, amount_sold, token_bought, amount_bought"


class Market:
    def __init__(self, node):
        self.node, self.uniswap, self.trades = node, Uniswap(node), []

    def trade(self, protocol, hops, *calls):
        """Sends the calls. `hops` are the (pool, recipient) that should each give a trade."""

        def balances():
            return [{token: self.uniswap.balance(token, pool) for token in self.uniswap.tokens} for pool, _ in hops]

        before = balances()
        receipt = [self.node.send(*call) for call in calls][-1]
        for (pool, trader), old, new in zip(hops, before, balances(), strict=True):
            (lost, bought), *_, (gained, sold) = sorted((new[token] - old[token], token) for token in old)
            assert lost < 0 < gained
            self.trades.append((protocol, receipt["transactionHash"], pool, trader, sold, gained, bought, -lost))


def test_the_three_commands(sidx, workdir):
    with Anvil() as node:
        market, stranger = Market(node), Uniswap(node, tokens=2)
        uniswap, (me, friend) = market.uniswap, node.accounts[:2]
        a, b, c = uniswap.tokens
        ab, bc, pool = uniswap.v2_pair(a, b), uniswap.v2_pair(c, b), uniswap.v3_pool(a, b)

        def direct(paid, received):
            payments = [
                (token, "transfer(address,uint256)", ab, each) for token, each in zip((a, b), paid, strict=True)
            ]
            return *payments, (ab, "swap(uint256,uint256,address,bytes)", *received, friend, b"")

        market.trade("uniswap_v2", [(ab, me)], uniswap.v2_swap_call(5 * ONE, a, b))
        market.trade("uniswap_v2", [(bc, ab), (ab, friend)], uniswap.v2_swap_call(7 * ONE, c, b, a, to=friend))
        market.trade("uniswap_v2", [(ab, friend)], *direct((10 * ONE, 3 * ONE), (ONE, 19 * ONE)))
        market.trade("uniswap_v2", [], *direct((2 * ONE, 0), (ONE, 0)))
        market.trade("uniswap_v3", [(pool, me)], uniswap.v3_swap_call(11 * ONE, a, b))
        market.trade("uniswap_v3", [(pool, friend)], uniswap.v3_swap_call(13 * ONE, b, a, to=friend))
        lookalikes = stranger.v2_pair(*stranger.tokens), stranger.v3_pool(*stranger.tokens)
        node.send(*stranger.v2_swap_call(ONE, *stranger.tokens))
        node.send(*stranger.v3_swap_call(ONE, *stranger.tokens))
        held = {holder: uniswap.balance(b, holder) for holder in (me, friend, ab, bc, pool)}

        (workdir / "sidx.toml").write_text(uniswap.settings)
        sidx("ingest", node.url, "--network", node.network, "--datasets", "blocks,transactions,logs,traces")
    sidx("plugin", "backfill", "erc20", "uniswap_v2", "uniswap_v3")
    status = json.loads(sidx("status", "--json").stdout)["plugins"]
    for plugin, lookalike in zip(["uniswap_v2", "uniswap_v3"], lookalikes, strict=True):
        assert lookalike in str(status[plugin]["lookalikes"])

    trades = sidx.rows(f"SELECT {TRADE} FROM dex_trades ORDER BY block_number, log_index")
    assert [(*each[:5], int(each[5]), each[6], int(each[7])) for each in trades] == market.trades
    assert sidx.rows("SELECT * FROM decode_failures") == []
    moved = f"SELECT `to`, toInt256(amount) AS change FROM erc20_transfers WHERE address = '{b}' "
    moved += f"UNION ALL SELECT `from`, -toInt256(amount) FROM erc20_transfers WHERE address = '{b}'"
    sums = sidx.rows(f"SELECT `to`, sum(change) FROM ({moved}) WHERE `to` IN {list(held)} GROUP BY `to`")
    assert {holder: int(total) for holder, total in sums} == held


@pytest.mark.parametrize(
    ("plugin", "role", "path"),
    [
        ("uniswap_v2", "factory", "v2-core/build/UniswapV2Factory.json"),
        ("uniswap_v2", "pair", "v2-core/build/UniswapV2Pair.json"),
        ("uniswap_v3", "factory", "v3-core/artifacts/contracts/UniswapV3Factory.sol/UniswapV3Factory.json"),
        ("uniswap_v3", "pool", "v3-core/artifacts/contracts/UniswapV3Pool.sol/UniswapV3Pool.json"),
    ],
)
def test_every_event_of_the_real_abi_is_decoded_or_ignored(plugin, role, path):
    steps = [each.anchor for each in Registry.load().get(plugin).parsers if role in each.anchor.emitters.role_names]
    declared = {step.topics.fixed[0].text: step for step in steps}
    for event in (entry for entry in artifact(f"@uniswap/{path}")["abi"] if entry["type"] == "event"):
        step = declared.pop(f"{event['name']}({','.join(each['type'] for each in event['inputs'])})")
        indexed = [isinstance(argument, Indexed) for argument in step.written.arguments[1:]]
        assert step.into is Ignored or indexed == [each["indexed"] for each in event["inputs"]]
    assert not declared
