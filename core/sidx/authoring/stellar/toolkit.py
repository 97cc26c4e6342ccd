"""Stellar, as the author's tools see it."""

from sidx.authoring.stellar import excerpts
from sidx.authoring.stellar.differences import differences
from sidx.authoring.stellar.scaffold.blueprint import blueprint_of
from sidx.authoring.stellar.shapes import inference, layouts, storage, values
from sidx.authoring.toolkits import Activity, Toolkit, counts
from sidx.chains.stellar.code import wasm_history
from sidx.chains.stellar.language import SOROBAN
from sidx.database import quote
from sidx.lake.state import Lake
from sidx.ranges.positions import ledger_of
from sidx.store import Store


def _activity(db: Store, contract: str, _: object) -> Activity:
    own = f"contract_id = {quote(contract)}"
    history = wasm_history(db, Lake.read(db), [contract]).get(contract, [])
    shapes, changes = storage.storage_shapes(db, contract)
    return Activity(
        calls=counts(db, "function", f"contract_calls WHERE {own} AND successful"),
        failed_calls=counts(db, "function", f"contract_calls WHERE {own} AND NOT successful"),
        system_events=counts(db, "ifNull(topic_0_sym, '')", f"soroban_events WHERE {own} AND is_system"),
        storage=shapes,
        storage_changes=changes,
        wasm=[(ledger_of(since), digest) for since, digest in history],
    )


TOOLKIT = Toolkit(
    title="Stellar",
    unit="ledger",
    operation="operation",
    language=SOROBAN,
    events_of=inference.contract_events,
    activity=_activity,
    layouts=layouts.layouts,
    shapes_of=inference.shapes_of,
    differences=differences,
    spell_event=values.spell_event,
    spell_name=values.spell_name,
    fixture_files=excerpts.fixture_files,
    fixture_globs=excerpts.FIXTURE_GLOBS,
    blueprint=blueprint_of,
    code_history=wasm_history,
    storage_meant_for=storage.seems_meant,
)
