"""EVM chains, as the author's tools see them."""

from collections.abc import Sequence

from sidx.authoring.evm import excerpts, shapes
from sidx.authoring.evm.abi import is_abi
from sidx.authoring.evm.blueprint import blueprint_of
from sidx.authoring.sampling import Sample, counts, input_columns, selected
from sidx.authoring.toolkits import Account, Activity, Toolkit
from sidx.chains.evm.language import ABI
from sidx.database import quote
from sidx.lake.state import Lake
from sidx.language import Protocol
from sidx.language.steps import Input
from sidx.ranges import Spans
from sidx.store import Store
from sidx_decoders.sql.render import expression

_IS_INNER = "trace_index > 0 AND action_type = 'call' AND action_call_type IN ('call', 'static_call')"
_SELECTOR = "lower(hex(substring(input_bytes, 1, 4)))"


def _sample(db: Store, contract: str, _: Spans) -> Sample:
    lake, inputs, found = Lake.read(db), ABI.vocabulary(db.passphrase).inputs, Sample()
    for kind in (Input.CALL, Input.EVENT):
        own = f"contract_id = {quote(contract)} AND {expression(inputs[kind].condition)}"
        for source in selected(lake, inputs[kind].table, input_columns(inputs[kind], kind), own):
            found.add(shapes.layouts(db, source), db.rows(f"SELECT count() FROM ({source})")[0][0])
    return found


def _activity(db: Store, contract: str, _: Sample, protocols: Sequence[Protocol]) -> Activity:
    lake, inputs, known = Lake.read(db), ABI.vocabulary(db.passphrase).inputs, _known_functions(protocols)

    def calls(kind: Input, condition: str) -> dict[str, int]:
        own = f"contract_id = {quote(contract)} AND {condition}"
        found = counts(db, selected(lake, inputs[kind].table, f"{_SELECTOR} AS label", own))
        return {known.get(each) or (f"0x{each}" if each else "no input"): count for each, count in found.items()}

    return Activity(
        calls=calls(Input.CALL, "ifNull(success, true)"),
        failed_calls=calls(Input.CALL, "NOT success"),
        inner_calls=calls(Input.INVOCATION, f"{_IS_INNER} AND NOT is_undone"),
        undone_calls=calls(Input.INVOCATION, f"{_IS_INNER} AND is_undone"),
    )


def _account(db: Store, address: str) -> Account:
    lake, table = Lake.read(db), ABI.vocabulary(db.passphrase).inputs[Input.CALL].table

    def sent(label: str, condition: str = "1") -> dict[str, int]:
        own = f"from_address = {quote(address)} AND {condition}"
        return counts(db, selected(lake, table, f"{label} AS label", own))

    outcome = "multiIf(success IS NULL, 'unknown', success, 'successful', 'failed')"
    callee = f"concat(contract_id, '  0x', {_SELECTOR})"
    return Account(address, sent(outcome), sent(callee, "contract_id != '' AND input_bytes != ''"))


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
    sample=_sample,
    activity=_activity,
    is_inner_call=_IS_INNER,
    account=_account,
    account_datasets=("transactions",),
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
