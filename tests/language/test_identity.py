"""What names a table's storage. If a pinned form or digest changes, users' tables are rebuilt."""

from pathlib import Path

import pytest

from sidx import PUBNET, Contracts
from sidx.compiler.format_1 import format_1_fingerprints
from sidx.compiler.plan import Plan
from sidx_decoders.patterns.forms import canonical, to_source
from sidx_decoders.stellar.scval.containers import as_pattern
from tests.language import every_pattern
from tests.language.every_pattern import PARSERS, PATTERNS, protocol

IDENTITIES = {
    "zoo_t": "cbd2b1fbec0f",
    "zoo_ignored": "4c959991ab92",
    "zoo_chosen": "c59cd55cd2ed",
    "zoo_found": "10bd00a2a634",
    "zoo_failures": "87f8048564ff",
}
FORMAT_1 = {
    "zoo_t": "f38bc724b278",
    "zoo_ignored": "2423ba862282",
    "zoo_chosen": "1aa725242108",
    "zoo_found": "7b0f9fb9ae0e",
    "zoo_failures": "4319949b01a4",
}
"""From the code that wrote format 1, which took digests of `repr`."""


def edited(*replacements):
    source, module = Path(every_pattern.__file__).read_text(), {}
    for old, new in replacements:
        assert old in source
        source = source.replace(old, new)
    exec(source, module)
    return module["protocol"]


def fingerprints(plan):
    return {output.name: output.fingerprint for output in plan.outputs}


def test_the_canonical_forms_are_pinned():
    parts = {name: as_pattern(shape) for name, shape in PATTERNS.items()} | PARSERS
    pinned = Path(__file__).with_name("canonical_forms.txt").read_text().splitlines()
    assert [f"{name} {canonical(part)}" for name, part in parts.items()] == pinned


@pytest.mark.parametrize(
    "replacements",
    [
        [],
        [("class T(", "class Trade("), ("T.", "Trade."), ("into=T", "into=Trade")],
        [("A comment.", "Other words.")],
        [("fields(T.n, T.from_)", '{"from": T.from_, "n": T.n}'), ("OrVoid(T.n)", "Either(T.n, None)")],
        [('version("v2", "v1") | token', 'version("v1", "v2") | token'), ('Str("a")', 'Const(String, "a")')],
        [('"11" * 32', '"33" * 32')],
    ],
    ids=["as it is", "a class", "a comment", "spellings", "orders", "a hash"],
)
def test_what_decides_no_row_rebuilds_nothing(replacements):
    assert fingerprints(Plan(edited(*replacements), PUBNET)) == IDENTITIES


@pytest.mark.parametrize(
    ("old", "new", "rebuilt"),
    [
        ("n > 0", "n > 1", {"t", "found"}),
        ("size=2", "size=3", {"t", "found"}),
        ("shared=True", "shared=False", {"t", "found"}),
        ('pubnet="p"', 'pubnet="q"', {"t", "found"}),
        ("1 AS n", "2 AS n", {"chosen"}),
        ('n="n"', 'place="n"', {"found"}),
        ('.ignore("found")', '.ignore("lost")', {"ignored", "found"}),
    ],
)
def test_what_decides_rows_rebuilds_the_tables_that_it_bears_on(old, new, rebuilt):
    changed = fingerprints(Plan(edited((old, new)), PUBNET)).items() - IDENTITIES.items()
    assert {name.removeprefix("zoo_") for name, _ in changed} == {*rebuilt, "failures"}


def test_the_names_of_format_1_are_found_and_outlast_a_renaming():
    stored = format_1_fingerprints(Plan(protocol, PUBNET))
    assert fingerprints(Plan(edited(("Found", "Sought")), PUBNET, stored)) == FORMAT_1


@pytest.mark.parametrize(("width", "quote"), [(None, "'"), (30, '"')])
def test_printed_source_declares_the_same(width, quote):
    for parser in protocol.parsers:
        again = eval(to_source(parser, width, quote=quote), vars(every_pattern))
        assert canonical(again) == canonical(parser)


@pytest.mark.parametrize("text", ['"; import os #', 'it\'s "so"\\', "line\nbreak\x1b\u202e", "wide 漢字 " * 30])
def test_text_stays_text(text):
    source = to_source([text], 40, quote='"')
    assert eval(source) == [text]
    assert all(line.isprintable() for line in source.split("\n"))
    assert Contracts(text).ignore(None).to_source().isprintable()
