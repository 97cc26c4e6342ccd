import itertools

import pytest

from sidx import Indexer
from sidx.language.validation import validate
from sidx.projector import Projector
from sidx.testing import builders as b


class Bench:
    """A lake that a test loads piece by piece."""

    def __init__(self, indexer, folder):
        self.indexer, self.db, self.chain = indexer, indexer.writer(), b.Chain(first=100)
        self._paths = (folder / f"input-{number}" for number in itertools.count())

    def load(self, ledgers=None, **options):
        b.write_lake(path := next(self._paths), self.chain if ledgers is None else ledgers)
        self.indexer.ingest(path, **options)

    def load_excerpt(self, *lines):
        (path := next(self._paths).with_suffix(".jsonl")).write_text("\n".join(lines))
        self.indexer.ingest(path)

    def projector(self, protocol):
        validate(protocol)
        return Projector(self.db, protocol)

    def backfill(self, protocol, *arguments, **options):
        return self.projector(protocol).backfill(*arguments, **options)

    def rows(self, table, columns):
        rows = self.db.rows(
            f"SELECT {columns} FROM {table} ORDER BY ledger, tx_index, op_index, event_index, {columns}"
        )
        return rows if "," in columns else [value for (value,) in rows]

    def reasons(self):
        return self.rows("decode_failures", "reason")

    def stale(self, protocol):
        return {state.table.name: str(state.stale) for state in self.projector(protocol).audit() if state.stale}


@pytest.fixture
def lake(tmp_path):
    with Indexer(tmp_path / "db") as indexer:
        yield Bench(indexer, tmp_path)
