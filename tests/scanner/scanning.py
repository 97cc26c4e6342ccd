"""Scans built ledgers, and compares each with stellar-sdk on the way."""

from sidx.testing import builders as b
from sidx_decoders.stellar.ledger import DATASETS, Scanner
from tests.support.sdk_rows import expected_rows, taken_rows


def rows_of(ledger, datasets=DATASETS):
    scanner = Scanner(b.PUBNET, datasets)
    scanner.add(ledger.meta.to_xdr_bytes(), batch=False)
    rows = taken_rows(scanner)
    assert rows == expected_rows([ledger.meta], b.PUBNET, datasets)
    return rows


def scan(*parts, protocol=23, datasets=DATASETS):
    return rows_of(b.Chain(protocol=protocol).add(*parts), datasets)


def pick(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def wire(value):
    return b.val(value).to_xdr_bytes()
