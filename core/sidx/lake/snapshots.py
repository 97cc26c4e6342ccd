"""What a snapshot of state means for the ledgers around it: they must be of its history, and they go on from it."""

from sidx.lake.hash_chain import SNAPSHOT, Link
from sidx.lake.state import Lake
from sidx.ranges import Ownership


def as_context(ledger: int, own_hash: bytes, previous_hash: bytes) -> str:
    """The header that proved a snapshot, as the base's commits carry it."""
    return f"{ledger}:{own_hash.hex()}:{previous_hash.hex()}"


def snapshot_of(base: Ownership) -> Link | None:
    """The header of the ledger whose state the base began with, unless it holds only what `--keep` has folded."""
    for _, layer in base:
        if layer.context:
            ledger, *hashes = layer.context.split(":")
            return Link(int(ledger), SNAPSHOT, *map(bytes.fromhex, hashes))
    return None


def after_snapshot(lake: Lake) -> int | None:
    """Where a job with no first ledger starts, if the lake begins with a snapshot and not with a ledger."""
    if (snapshot := snapshot_of(lake.base)) is None:
        return None
    held = lake.headers.complete | lake.headers.dropped
    return None if held and held.first <= snapshot.ledger else snapshot.ledger + 1
