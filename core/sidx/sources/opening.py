"""The former home of `open_sources`."""

from typing import Any


def open_sources(*arguments: Any) -> Any:
    from sidx.chains.stellar.sources import open_sources

    return open_sources(*arguments)
