"""Synthetic EVM chains with a Uniswap V2 factory, and what a fresh database makes of them."""

from sidx import Indexer
from sidx.testing import evm

NETWORK = "evm:31337"
FACTORY, TRADER = evm.contract("factory"), evm.account("trader")
PAIRS = [evm.contract(f"pair {number}") for number in range(16)]
TOKENS = [evm.contract(f"token {number}") for number in range(2)]
PLUGINS = ["erc20", "uniswap_v2"]


def settings(*factories):
    listed = ", ".join(f'"{each}"' for each in factories or [FACTORY])
    return f'network = "{NETWORK}"\n[plugins.uniswap_v2.factory]\ncontracts = [{listed}]\n'


def creation(pair, factory=FACTORY):
    signature = "PairCreated(address indexed token0, address indexed token1, address pair, uint256 count)"
    return evm.log(factory, signature, *TOKENS, pair, 1)


def swap(pair, amount):
    signature = "Swap(address indexed sender, uint256 a, uint256 b, uint256 c, uint256 d, address indexed to)"
    return evm.log(pair, signature, TRADER, amount, 0, 0, 2 * amount, TRADER)


def grow(chain, dice, count):
    """Pairs swap whether or not this fork has made them."""
    for _ in range(count):
        pair, amount = dice.choice(PAIRS), dice.randrange(1, 10**20)
        transfer = evm.log(TOKENS[0], "Transfer(address indexed, address indexed, uint256)", TRADER, pair, amount)
        made = [creation(dice.choice(PAIRS))] * (dice.random() < 0.1)
        chain.add(*made, *dice.sample([swap(pair, amount), transfer, evm.raw_log(pair, 7)], dice.randrange(4)))
    return chain


def started(dice, count):
    chain = evm.Chain(first=0, network=NETWORK)
    chain.add_empty(1)
    return grow(chain, dice, count - 1)


def all_rows(db):
    views = db.rows("SELECT name FROM system.tables WHERE database = currentDatabase() AND NOT startsWith(name, '_')")
    plain = [view for (view,) in views if view not in ("indexing_state", "dex_candles")]
    return {view: sorted(db.rows(f"SELECT * FROM {view}"), key=repr) for view in plain}


def fresh_rows(url, datasets=None):
    with Indexer(db="fresh") as indexer:
        indexer.ingest(url, datasets=datasets)
        indexer.backfill_all(PLUGINS)
        return all_rows(indexer.reader())


def trades(indexer):
    return indexer.reader().rows("SELECT block_number, pool, amount_sold FROM dex_trades ORDER BY 1, 2")


def has_caught_up(indexer, head_hash):
    whole = "SELECT min(ifNull(ledger, 0)) FROM complete_through WHERE `table` IN ('dex_trades', 'erc20_transfers')"
    newest = "SELECT argMax(block_hash, block_number), max(block_number) FROM evm_blocks"
    [(found, number)] = indexer.reader().rows(newest)
    return found == head_hash and indexer.reader().rows(whole) == [(number,)]
