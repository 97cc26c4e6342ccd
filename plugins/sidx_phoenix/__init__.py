"""Phoenix: constant-product pools made by a factory, each with a stake contract for its LP token."""

from sidx import Protocol, hookimpl
from sidx_phoenix.protocol import phoenix


@hookimpl
def register_protocols() -> list[Protocol]:
    return [phoenix]
