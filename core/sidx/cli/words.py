"""Counts and ranges, as they are put in a sentence."""

from itertools import islice

from sidx.ranges.spans import Spans

MOST_RANGES = 3


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ledger_ranges(ledgers: Spans) -> str:
    shown = ", ".join(map(str, islice(ledgers, MOST_RANGES)))
    more = f" and {counted(len(ledgers) - MOST_RANGES, 'more range')}" if len(ledgers) > MOST_RANGES else ""
    return f"{counted(ledgers.count, 'ledger')} ({shown}{more})"
