"""EVM chains, as the author's tools see them."""

from collections.abc import Sequence

from sidx.authoring.evm import excerpts, shapes
from sidx.authoring.evm.abi import is_abi
from sidx.authoring.evm.blueprint import blueprint_of
from sidx.authoring.toolkits import Activity, Toolkit, counts
from sidx.chains.evm.language import ABI
from sidx.compiler.inputs import POSITION
from sidx.database import quote
from sidx.lake.state import Lake
from sidx.language import Protocol
from sidx.language.steps import Input
from sidx.store import Store
from sidx_decoders.sql.render import expression


def _logs_of(db: Store, contract: str) -> str:
    logs = ABI.vocabulary(db.passphrase).inputs[Input.EVENT]
    read = [f"{expression(value)} AS {name}" for name, value in {**logs.columns, "topics_xdr": logs.topics}.items()]
    columns = ", ".join([*POSITION, *read, "event_index AS _index, 0 AS _input, 0 AS _possible"])
    return Lake.read(db).select(logs.table, columns, f"contract_id = {quote(contract)}")


def _activity(db: Store, contract: str, protocols: Sequence[Protocol]) -> Activity:
    lake, inputs, known = Lake.read(db), ABI.vocabulary(db.passphrase).inputs, _known_functions(protocols)

    def calls(kind: Input, condition: str) -> dict[str, int]:
        rows = lake.select(inputs[kind].table, "input_bytes", f"contract_id = {quote(contract)} AND {condition}")
        found = counts(db, "lower(hex(substring(input_bytes, 1, 4)))", f"({rows})")
        return {known.get(each) or (f"0x{each}" if each else "no input"): count for each, count in found.items()}

    return Activity(
        calls=calls(Input.CALL, "ifNull(success, true)"),
        failed_calls=calls(Input.CALL, "NOT success"),
        inner_calls=calls(Input.INVOCATION, f"trace_index > 0 AND {expression(inputs[Input.INVOCATION].condition)}"),
    )


def _known_functions(protocols: Sequence[Protocol]) -> dict[str, str]:
    """By selector, the signatures of those that some plugin has a parser for."""
    known = {}
    for protocol in protocols:
        for step in (step for parser in protocol.parsers for step in parser.steps if step.input is not Input.EVENT):
            if signature := shapes.signature_of(step):
                selector = signature.literals[0].hex()
                known[selector] = f"0x{selector}, which {protocol.name} knows as {signature.text}"
    return known


TOOLKIT = Toolkit(
    title="EVM chains",
    unit="block",
    operation="transaction",
    language=ABI,
    events_of=_logs_of,
    activity=_activity,
    layouts=shapes.layouts,
    shapes_of=shapes.shapes_of,
    differences=shapes.differences,
    spell_event=shapes.spell_event,
    spell_name=shapes.spell_name,
    fixture_files=excerpts.fixture_files,
    fixture_globs=(f"{excerpts.FOLDER}/*.json",),
    recognises=is_abi,
    blueprint=blueprint_of,
)
