"""Says what a long load will take, from a few ledgers at its start, middle and end. They are read and not stored."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from sidx.errors import SourceError
from sidx.lake.batches import ArrowBatch, Reader, RowsAhead, RowSource
from sidx.lake.loading import Chunk
from sidx.ranges import Spans
from sidx.store import Store
from sidx.text import rough_count, rough_duration, rough_size

LONG_JOB_LEDGERS = 6000
_PLACES = (1 / 6, 3 / 6, 5 / 6)
_SAMPLED_SHARE, _MOST_AT_A_PLACE = 0.01, 200

logger = logging.getLogger(__name__)


def announce(db: Store, chunks: Sequence[Chunk], datasets: frozenset[str]) -> None:
    chunks = [chunk for chunk in chunks if not isinstance(chunk.source, RowSource)]
    total = sum(chunk.spans.count for chunk in chunks)
    if total < LONG_JOB_LEDGERS or not logger.isEnabledFor(logging.INFO):
        return
    each = min(int(total * _SAMPLED_SHARE / len(_PLACES)), _MOST_AT_A_PLACE)
    samples = [_start_of(chunks[int(place * len(chunks))], each) for place in _PLACES]
    measure = partial(_rows_and_bytes, db.chain.reader(db, datasets))
    try:
        # The first read pays for imports and connections.
        measure(_start_of(samples[0], 1))
        started = time.monotonic()
        with ThreadPoolExecutor(len(samples)) as pool:
            rows, size = map(sum, zip(*pool.map(measure, samples), strict=True))
    except SourceError as error:
        logger.debug("no estimate: %s", error)
        return
    sampled = sum(sample.spans.count for sample in samples)
    scale, seconds = total / sampled, time.monotonic() - started
    logger.info(
        "%s %ss to load: about %s rows, %s and %s of disk, judging by %d of them",
        f"{total:,}",
        db.chain.unit,
        rough_count(rows * scale),
        rough_duration(seconds * scale),
        rough_size(size * scale),
        sampled,
    )


def _start_of(chunk: Chunk, ledgers: int) -> Chunk:
    first = chunk.spans.first
    return Chunk(chunk.source, chunk.spans & Spans.between(first, first + ledgers - 1))


def _rows_and_bytes(reader: Reader, chunk: Chunk) -> tuple[int, int]:
    """Compressing the columns stands in for the insert, in size and in time."""
    import pyarrow

    rows, sink = 0, pyarrow.MockOutputStream()
    for batch in reader.read(chunk.source, chunk.spans, lambda _: None):
        for table in filter(len, batch.tables.values()) if isinstance(batch, ArrowBatch | RowsAhead) else ():
            rows += len(table)
            options = pyarrow.ipc.IpcWriteOptions(compression=pyarrow.Codec("zstd", 3))
            with pyarrow.ipc.new_stream(sink, table.schema, options=options) as writer:
                writer.write_table(table)
    return rows, sink.size()
