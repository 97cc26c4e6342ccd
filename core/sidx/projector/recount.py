"""Checks a table by decoding its ledgers again, for where no commit says how many rows they have."""

from sidx.compiler.decoding import Decoder
from sidx.compiler.failures import failures_select
from sidx.compiler.plan import Output, Target
from sidx.database import Database
from sidx.projector.basis import Basis
from sidx.projector.census import Chunk
from sidx.ranges import Spans
from sidx_templates import render


def miscounted(db: Database, basis: Basis, output: Output, chunk: Chunk) -> Spans:
    """The ledgers with more or fewer rows than they decode to. Every table must be up to date in the chunk."""

    def stored(table: Output) -> str:
        return basis.owners[table].within(chunk.spans).sql_filter()

    plan, scope, fed = basis.plan, basis.scope(chunk.spans), chunk.fed(basis.plan)
    if isinstance(output, Target):
        decoded = Decoder(plan, output).parsed(scope, fed.get(output, ()))
    else:
        decoded = failures_select(scope, {target: stored(target) for target in fed}) if chunk.watched(plan) else ""
    query = render("statements/recount.sql.j2", storage=output.storage, stored=stored(output), decoded=decoded)
    return Spans.of(ledger for (ledger,) in db.rows(query))
