"""Writing the lake as Parquet, and reading it back."""

import shutil

from sidx.chains.stellar.datasets import declared
from tests.benchmarks.harness import SIDX, Line, baseline, figure, memory, replayed_lake, require, timed


def lake_export(bench):
    tables, out, other = declared()[0], bench.scratch / "out", bench.scratch / "other"
    digests = " UNION ALL ".join(f"SELECT '{t.name}', count(), sum(cityHash64(tuple(*))) FROM {t.name}" for t in tables)
    bench.ingest_afresh(replayed_lake(count := bench.scaled(5000)))
    expected = sorted(bench.rows(digests))
    run = bench.sidx("export", out)
    size = sum(path.stat().st_size for path in out.rglob("*.parquet"))
    yield Line(f"Export of {count:,} real ledgers", count / run.seconds, "ledgers/s", baseline=f"{size / 1e6:.0f} MB")
    yield memory(run)
    run = timed(SIDX, "--db", other, "ingest", out)
    copy = baseline("plain_copy", bench.db, *(table.storage for table in tables))
    shutil.rmtree(bench.db)
    other.rename(bench.db)
    require("rows read back", sorted(bench.rows(digests)), expected)
    plain = f"a plain copy of its tables: {figure(count / copy.seconds)}"
    yield Line("… read back", count / run.seconds, "ledgers/s", at_least=0.7 * count / copy.seconds, baseline=plain)
    yield memory(run)
