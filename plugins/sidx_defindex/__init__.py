"""DeFindex: yield vaults made by a factory, which place their assets in strategies."""

from sidx import Protocol, hookimpl
from sidx_defindex.protocol import defindex


@hookimpl
def register_protocols() -> list[Protocol]:
    return [defindex]
