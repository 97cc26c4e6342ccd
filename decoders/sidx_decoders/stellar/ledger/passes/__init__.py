"""The datasets that are each made by a pass of their own over the marks, and cost nothing unless they are chosen."""

from collections.abc import Mapping

from sidx_decoders.stellar.ledger.passes import balances, code, invocations, lifetimes, trades, transactions
from sidx_decoders.stellar.ledger.passes.common import Pass

PASSES: Mapping[str, Pass] = {
    "transactions": transactions.PASS,
    "invocations": invocations.PASS,
    "trades": trades.PASS,
    "balance_changes": balances.PASS,
    "code": code.PASS,
    "lifetimes": lifetimes.PASS,
}
