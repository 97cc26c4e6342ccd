"""An EVM chain, as the core sees it."""

from importlib import import_module

from sidx.chain import Chain, Parties, declared_in
from sidx.chains.evm import datasets, reading
from sidx.chains.evm.datasets import logs, transactions
from sidx.chains.evm.naming import NAMING
from sidx.chains.evm.networks import ETHEREUM, NAMED
from sidx.chains.evm.prices import TICKERS
from sidx.chains.evm.sources import open_sources
from sidx.chains.evm.user_input import parse_contract

_TOKEN_TOPICS = (
    "ddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef",
    "8c5be1e5ebec7d5bd14f71427d1e84f3dd0314c0f7b2291e5b200ac8c7c3b925",
)
"""Those of `Transfer` and `Approval`."""

_TABLES, _DATASETS = declared_in(datasets.__name__)

EVM = Chain(
    name="evm",
    default_network=ETHEREUM,
    first_ledger=0,
    unit="block",
    tables=_TABLES,
    datasets=_DATASETS,
    events=logs.TABLE,
    open_sources=open_sources,
    reader=reading.BlockReader,
    timeline=reading.timeline,
    can_search=True,
    naming=NAMING,
    sql_helpers=lambda _: import_module("sidx_decoders.evm.vocabulary").helpers(),
    is_contract=lambda address: address.startswith("0x"),
    contract_pattern="^0x[0-9a-f]{40}$",
    address_pattern="0x[0-9a-f]{40}",
    parse_address=parse_contract,
    networks=NAMED,
    parties=(
        Parties(
            transactions.TABLE,
            {"from_address": "1", "contract_id": "contract_id != ''"},
            ("from_address", "value", "gas_used", "gas_price", "success"),
        ),
    ),
    tickers=TICKERS,
    token_topics=frozenset(map(bytes.fromhex, _TOKEN_TOPICS)),
)
