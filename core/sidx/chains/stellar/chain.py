"""Stellar, as the core sees it."""

from sidx.chain import Chain, Code
from sidx.chains.stellar import code
from sidx.lake.tables import EVENTS, VERSIONS
from sidx_decoders.stellar import strkey

_TOKEN_EVENTS = b"transfer mint burn approve clawback set_admin set_authorized fee"
"""Those of SEP-41 and CAP-67."""

STELLAR = Chain(
    name="stellar",
    code=Code((VERSIONS, EVENTS), code.code_history, code.contracts_running, code.news_sql),
    is_contract=lambda address: address.startswith(strkey.CONTRACT.letter),
    token_topics=frozenset(
        b"\0\0\0\x0f" + len(word).to_bytes(4) + word + bytes(-len(word) % 4) for word in _TOKEN_EVENTS.split()
    ),
)
