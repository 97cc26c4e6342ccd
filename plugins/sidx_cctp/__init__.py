"""Circle's CCTP v2: the bridge that burns USDC on one chain and mints it on another."""

from sidx import Protocol, hookimpl
from sidx_cctp.protocol import cctp


@hookimpl
def register_protocols() -> list[Protocol]:
    return [cctp]
