"""Turns what a test hands to `decode` into sources to ingest."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from sidx.chains.stellar.networks import PASSPHRASES, PUBNET

# The builders import stellar-sdk, which a test that has only files need not wait for.
if TYPE_CHECKING:
    from sidx.testing.builders import Effect, Ledger, Operation, Transaction

Fixture: TypeAlias = "str | os.PathLike[str] | Ledger | Transaction | Operation | Effect | Iterable[Fixture]"


def write_fixtures(fixtures: Iterable[Fixture], folder: Path, network: str | None) -> tuple[list[Path], str]:
    """The sources, with built ledgers written under `folder`, and the passphrase of their network."""
    parts = list(_flattened(fixtures))
    paths = [Path(part) for part in parts if _is_path(part)]
    if not (built := [part for part in parts if not _is_path(part)]):
        return paths, passphrase_of(network)
    lake, passphrase = _write_built(built, folder / "ledgers", network)
    return [*paths, lake], passphrase


def passphrase_of(network: str | None) -> str:
    return PASSPHRASES.get(network, network) if network else PUBNET


def _write_built(parts: list[Any], folder: Path, network: str | None) -> tuple[Path, str]:
    from sidx.testing.builders import Chain, Ledger, write_lake

    ledgers = [part for part in parts if isinstance(part, Ledger)]
    passphrase = ledgers[0].passphrase if ledgers and not network else passphrase_of(network)
    if loose := [part for part in parts if not isinstance(part, Ledger)]:
        ledgers.append(Chain(passphrase=passphrase).add(*loose))
    if len({ledger.sequence for ledger in ledgers}) < len(ledgers):
        raise ValueError("two built ledgers have the same sequence: give each Chain its own `first`")
    return write_lake(folder, sorted(ledgers, key=lambda ledger: ledger.sequence)), passphrase


def _flattened(fixtures: Iterable[Any]) -> Iterator[Any]:
    for fixture in fixtures:
        if isinstance(fixture, Iterable) and not _is_path(fixture):
            yield from _flattened(fixture)
        else:
            yield fixture


def _is_path(fixture: object) -> bool:
    return isinstance(fixture, str | os.PathLike)
