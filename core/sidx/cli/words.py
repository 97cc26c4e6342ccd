"""Counts, ranges and short tables, as commands print them."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import typer

from sidx.ranges.spans import Spans
from sidx.text import printable

if TYPE_CHECKING:
    from sidx.projector.lookalikes import Lookalike

MOST_RANGES = 3
MOST_LOOKALIKES = 5


def say(lines: Iterable[str]) -> None:
    typer.echo("".join(f"{printable(line)}\n" for line in lines), nl=False)


def aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width).rstrip() for row in table
    ]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ledger_ranges(ledgers: Spans, unit: str) -> str:
    """`unit` is what the chain calls a ledger."""
    shown = ", ".join(map(str, islice(ledgers, MOST_RANGES)))
    more = f" and {counted(len(ledgers) - MOST_RANGES, 'more range')}" if len(ledgers) > MOST_RANGES else ""
    return f"{counted(ledgers.count, unit)} ({shown}{more})"


def cut_short_line(plugin: str, ledgers: Spans, unit: str) -> str:
    return (
        f"{plugin}: may lack rows of calls in {ledger_ranges(ledgers, unit)}, where a transaction's diagnostics "
        "end early. See contract_invocations WHERE is_cut_short"
    )


def lookalike_lines(plugin: str, lookalikes: "Sequence[Lookalike]") -> list[str]:
    lines = [f"{each}, and is not watched" for each in lookalikes[:MOST_LOOKALIKES]]
    if len(lookalikes) > MOST_LOOKALIKES:
        lines.append(f"`sidx status --json` lists {len(lookalikes) - MOST_LOOKALIKES:,} more")
    advice = f"anyone can imitate a contract. Add those that you trust to sidx.toml, under [plugins.{plugin}.ROLE]"
    return [*lines, advice] if lines else []
