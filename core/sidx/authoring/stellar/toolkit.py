"""Stellar, as the author's tools see it."""

from sidx.authoring.stellar import accounts, excerpts, interfaces, sampling
from sidx.authoring.stellar.differences import differences
from sidx.authoring.stellar.scaffold.blueprint import blueprint_of
from sidx.authoring.stellar.shapes import inference, layouts, storage, values
from sidx.authoring.toolkits import Toolkit
from sidx.chains.stellar.code import wasm_history
from sidx.chains.stellar.language import SOROBAN

TOOLKIT = Toolkit(
    title="Stellar",
    unit="ledger",
    operation="operation",
    language=SOROBAN,
    sample=sampling.sample,
    fetch=sampling.fetch,
    activity=sampling.activity,
    is_inner_call="depth > 0",
    account=accounts.account,
    account_datasets=("transactions", "calls", "trades", "balance_changes"),
    declarations=interfaces.declarations,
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
