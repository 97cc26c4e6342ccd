"""Writes SEP-54 lakes without the product's code. The ledgers are stand-ins, since sources never look inside one."""

import json
import struct

import zstandard

from sidx.chains.stellar.networks import PUBNET
from sidx.ranges.spans import Span


def stand_in(ledger):
    return struct.pack(">I", ledger) * 4


def batch(first, last=None):
    ledgers = range(first, (last or first) + 1)
    return struct.pack(">3I", first, ledgers[-1], len(ledgers)) + b"".join(map(stand_in, ledgers))


def lake_objects(ledgers, batch_size=1, partition_batches=4, extension="zst", passphrase=PUBNET):
    """The content of every key. Without a passphrase there is no manifest."""
    objects, partition_size = {}, batch_size * partition_batches
    for start in sorted({ledger // batch_size * batch_size for ledger in ledgers}):
        low = start // partition_size * partition_size
        folder = f"{2**32 - 1 - low:08X}--{low}-{low + partition_size - 1}/" if partition_batches > 1 else ""
        end = f"-{start + batch_size - 1}" if batch_size > 1 else ""
        key = f"{folder}{2**32 - 1 - start:08X}--{start}{end}.xdr.{extension}"
        objects[key] = zstandard.compress(batch(max(start, 2), start + batch_size - 1))
    if passphrase:
        manifest = {"networkPassphrase": passphrase, "version": "1.0", "compression": "zstd"}
        sizes = {"ledgersPerBatch": batch_size, "batchesPerPartition": partition_batches}
        objects[".config.json"] = json.dumps(manifest | sizes).encode()
    return objects


def write_files(folder, objects):
    for key, content in objects.items():
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(content)
    return folder


def ledgers_read(source, first, last):
    """The stand-ins in the objects of a span, in the order that they came."""
    found = []
    for each in source.objects(Span(first, last)):
        assert each.read() == batch(each.span.first, each.span.last)
        found += range(each.span.first, each.span.last + 1)
    return found
