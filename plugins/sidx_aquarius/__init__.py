"""Aquarius: constant-product, stable and concentrated pools, listed by one router."""

from sidx import Protocol, hookimpl
from sidx_aquarius.protocol import aquarius


@hookimpl
def register_protocols() -> list[Protocol]:
    return [aquarius]
