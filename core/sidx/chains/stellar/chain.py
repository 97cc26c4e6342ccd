"""Stellar, as the core sees it."""

from importlib import import_module

from sidx.chain import Chain, Code, Parties
from sidx.chains.stellar import code, excerpts, scanning
from sidx.chains.stellar.datasets import calls, declared, events, trades, transactions, versions
from sidx.chains.stellar.networks import PASSPHRASES, PUBNET
from sidx.chains.stellar.prices import TICKERS
from sidx.chains.stellar.sources import open_sources
from sidx.chains.stellar.user_input import parse_holder
from sidx.lake.selections import Selector
from sidx.sources import ALL_LEDGERS, Source
from sidx.store import Store
from sidx_decoders.stellar import strkey

_TOKEN_EVENTS = b"transfer mint burn approve clawback set_admin set_authorized fee"
"""Those of SEP-41 and CAP-67."""

_TABLES, _DATASETS = declared()
_CODE_TABLES = (versions.TABLE.storage, events.TABLE.storage, calls.TABLE.storage)


def _selector(db: Store, source: Source) -> Selector:
    from sidx.chains.stellar.selecting import RpcSelector

    return RpcSelector(db, source)


STELLAR = Chain(
    name="stellar",
    default_network=PUBNET,
    first_ledger=ALL_LEDGERS.first,
    unit="ledger",
    tables=_TABLES,
    datasets=_DATASETS,
    events=events.TABLE,
    open_sources=open_sources,
    reader=scanning.LedgerReader,
    import_files=excerpts.import_excerpts,
    timeline=scanning.timeline,
    code=Code(_CODE_TABLES, code.code_history, code.contracts_running, code.news_sql, code.births),
    selector=_selector,
    sql_helpers=lambda network: import_module("sidx_decoders.stellar.vocabulary").helpers(network),
    is_contract=lambda address: address.startswith(strkey.CONTRACT.letter),
    contract_pattern="^C[A-Z2-7]{55}$",
    address_pattern="[GCL][A-Z2-7]{55}",
    parse_address=parse_holder,
    networks=PASSPHRASES,
    parties=(
        Parties(
            transactions.TABLE,
            {"source": "1", "fee_payer": "fee_payer != source"},
            ("source", "fee_payer", "fee", "successful", "result", "operation_types"),
        ),
        Parties(
            trades.TABLE,
            {"trader": "1", "maker": "1"},
            ("trader", "maker", "offer_id", "pool", "asset_sold", "amount_sold", "asset_bought", "amount_bought"),
        ),
    ),
    tickers=TICKERS,
    token_topics=frozenset(
        b"\0\0\0\x0f" + len(word).to_bytes(4) + word + bytes(-len(word) % 4) for word in _TOKEN_EVENTS.split()
    ),
)
