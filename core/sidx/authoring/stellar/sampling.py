"""What the lake holds of one Stellar contract."""

import hashlib
import re
from collections import defaultdict
from datetime import UTC, datetime

from sidx.authoring.events import Event, Layout
from sidx.authoring.sampling import Sample, counts, input_columns, known_in, rows_of, selected, selected_in_base
from sidx.authoring.stellar.interfaces import error_names, interfaces_of
from sidx.authoring.stellar.shapes.layouts import layouts
from sidx.authoring.toolkits import Activity
from sidx.chains.stellar.code import wasm_history
from sidx.chains.stellar.datasets import calls, code, events, invocations
from sidx.chains.stellar.language import SOROBAN
from sidx.chains.stellar.selecting import load_contract
from sidx.database import quote, quote_all
from sidx.lake.state import Lake
from sidx.language.steps import Input
from sidx.ranges import Spans
from sidx.ranges.positions import ledger_of
from sidx.sources import Source
from sidx.store import Store
from sidx_decoders.sql.render import expression
from sidx_decoders.stellar.scval.containers import INSTANCE_KEY


def sample(db: Store, contract: str, leaving_out: Spans) -> Sample:
    """Calls are invocations where a ledger has diagnostics. System events are left out, as parsers never see them."""
    lake, inputs = Lake.read(db), SOROBAN.vocabulary(db.passphrase).inputs
    own = f"contract_id = {quote(contract)} AND NOT ({leaving_out.sql_filter()})"

    def rows(kind: Input, is_undone: bool = False, condition: str = "1") -> list[str]:
        table = inputs[kind]
        wanted = f"{own} AND {condition} AND {'NOT ' * is_undone}({expression(table.condition)})"
        return selected(lake, table.table, input_columns(table, kind), wanted)

    def read(selects: list[str]) -> tuple[list[Layout], int]:
        total = sum(count for (count,) in rows_of(db, "SELECT count() FROM {}", selects))
        return layouts(db, " UNION ALL ".join(selects)) if total else [], total

    untraced, storage = f"NOT ({known_in(lake, 'invocations').sql_filter()})", inputs[Input.STORAGE]
    # The base's entries of one ledger all have one position.
    in_base = input_columns(storage, Input.STORAGE, "cityHash64(key_xdr)")
    found = Sample(code=_code(db, lake, contract))
    found.add(*read(rows(Input.INVOCATION) + rows(Input.CALL, condition=untraced)))
    found.add(*read(rows(Input.STORAGE) + selected_in_base(lake, storage.table, in_base, own)))
    found.add(*read(rows(Input.EVENT)))
    found.failed, _ = read(rows(Input.INVOCATION, True) + rows(Input.CALL, True, untraced))
    return found


def fetch(db: Store, source: Source, contract: str, leaving_out: Spans) -> Sample:
    """The instance is no change, so its layout counts none."""
    loaded = load_contract(db, source, contract)
    found = sample(db, contract, leaving_out)
    if loaded.instance:
        position = loaded.ledgers.last if loaded.ledgers else 0, 0, 0, 0, datetime.now(UTC), "", contract
        now = Event(*position, (INSTANCE_KEY.data,), loaded.instance, db.chain.name, Input.STORAGE, 0, b"")
        found.layouts.append(Layout(0, now, now))
    return found + Sample(code={hashlib.sha256(loaded.wasm).hexdigest(): loaded.wasm} if loaded.wasm else {})


def _code(db: Store, lake: Lake, contract: str) -> dict[str, bytes]:
    hashes = dict.fromkeys(digest for _, digest in wasm_history(db, lake, [contract]).get(contract, []) if digest)
    wanted = lake, code.TABLE.storage, "wasm_hash, wasm", f"wasm_hash IN {quote_all(hashes)}"
    selects = selected(*wanted) + selected_in_base(*wanted) if hashes else []
    files = dict(rows_of(db, "SELECT wasm_hash, hex(any(wasm)) FROM {} GROUP BY wasm_hash", selects))
    return {digest: bytes.fromhex(files.get(digest, "")) for digest in hashes}


def activity(db: Store, contract: str, found: Sample, _: object) -> Activity:
    lake, own = Lake.read(db), f"contract_id = {quote(contract)}"

    def by_function(table: str, condition: str) -> dict[str, int]:
        return counts(db, selected(lake, table, "function AS label", f"{own} AND {condition}"))

    notices = selected(lake, events.TABLE.storage, "ifNull(topic_0_sym, '') AS label", f"{own} AND is_system")
    return Activity(
        calls=by_function(calls.TABLE.storage, "successful"),
        failed_calls=by_function(calls.TABLE.storage, "NOT successful"),
        inner_calls=by_function(invocations.TABLE.storage, "depth > 0 AND successful"),
        undone_calls=by_function(invocations.TABLE.storage, "depth > 0 AND NOT successful"),
        errors=_errors(db, lake, contract, found),
        system_events=counts(db, notices),
        wasm=[(ledger_of(since), digest) for since, digest in wasm_history(db, lake, [contract]).get(contract, [])],
    )


def _errors(db: Store, lake: Lake, contract: str, found: Sample) -> dict[tuple[str, str], int]:
    """A callee's error passes through its caller, for which the same number may mean something else."""
    table, is_failed = invocations.TABLE.storage, "error IS NOT NULL"
    selects = selected(lake, table, "function, error", f"contract_id = {quote(contract)} AND {is_failed}")
    rows = rows_of(db, "SELECT function, error, count() AS n FROM {} GROUP BY ALL ORDER BY n DESC, 1, 2", selects)
    if not any(error.startswith("Error(Contract") for _, error, _ in rows):
        return {(function, error): count for function, error, count in rows}
    passed = counts(db, selected(lake, table, "error AS label", f"caller = {quote(contract)} AND {is_failed}"))
    names, explained = error_names(interfaces_of(found.code).values()), defaultdict[str, str](str)
    for _, error, _ in rows:
        if number := re.fullmatch(r"Error\(Contract, #(\d+)\)", error):
            name = names.get(int(number[1]))
            explained[error] = ", which a contract that it called gave too" if error in passed else f" {name or ''}"
    return {(function, f"{error}{explained[error]}".strip()): count for function, error, count in rows}
