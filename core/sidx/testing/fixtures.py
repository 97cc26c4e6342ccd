"""Turns what a test hands to `decode` into sources to ingest."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sidx.networks import PASSPHRASES, PUBNET


def write_fixtures(fixtures: Iterable[Any], folder: Path, network: str | None) -> tuple[list[Path], str]:
    """The sources, with built ledgers written under `folder`, and the passphrase of their network."""
    parts = list(_flattened(fixtures))
    paths = [path for part in parts if _is_path(part) for path in _sources(Path(part))]
    passphrase = PASSPHRASES.get(network, network) if network else PUBNET
    if built := [part for part in parts if not _is_path(part)]:
        from sidx.testing.builders import Chain, Ledger, write_lake

        ledgers = [part for part in built if isinstance(part, Ledger)]
        passphrase = ledgers[0].passphrase if ledgers and not network else passphrase
        if loose := [part for part in built if not isinstance(part, Ledger)]:
            ledgers.append(Chain(passphrase=passphrase).add(*loose))
        if len({ledger.sequence for ledger in ledgers}) < len(ledgers):
            raise ValueError("two built ledgers have the same sequence: give each Chain its own `first`")
        paths.append(write_lake(folder / "ledgers", sorted(ledgers, key=lambda ledger: ledger.sequence)))
    return paths, passphrase


def _sources(path: Path) -> list[Path]:
    """`ingest` passes over the event files of a folder that holds ledgers too."""
    return [path, *sorted(path.glob("*.jsonl"))] if any(path.glob("*.xdr*")) else [path]


def _flattened(fixtures: Iterable[Any]) -> Iterator[Any]:
    for fixture in fixtures:
        if isinstance(fixture, Iterable) and not _is_path(fixture):
            yield from _flattened(fixture)
        else:
            yield fixture


def _is_path(fixture: object) -> bool:
    return isinstance(fixture, str | os.PathLike)
