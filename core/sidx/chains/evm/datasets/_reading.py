"""How a table's rows come of a block's replies, and SQL that reads the values in those.

ClickHouse's own conversions accept anything: bad hex, a number that is too wide, a hash that is too short.
Each of these fails the statement instead, and names the field.
"""

from dataclasses import dataclass, field

from sidx.chain import LakeTable

BLOCK, RECEIPTS, TRACES, DIFFS = REPLIES = ("block", "receipts", "traces", "diffs")


@dataclass(frozen=True, kw_only=True, eq=False)
class BlockTable(LakeTable):
    """The `source` of a column may name the variables of `each`, and what `evm/replies.sql.j2` selects."""

    reply: str = BLOCK
    """What it needs beside the block."""
    each: dict[str, str] = field(default_factory=dict)
    """Variables, and the arrays that they run through side by side, for a row each. Without any, there is one row."""
    where: str = ""
    """A condition on the variables."""


def data(text: str, size: int | None = None, is_optional: bool = False) -> str:
    """Bytes. An optional field that is absent gives none."""
    fits = f"length({text}) = {2 + 2 * size}" if size else "1"
    return f"unhex(substring({text}, 3 + {_check(text, fits, is_optional)}))"


def address(text: str, is_optional: bool = False) -> str:
    return f"lower(substring({text}, 1 + {_check(text, f'length({text}) = 42', is_optional)}))"


def number(text: str, bits: int = 64, is_optional: bool = False) -> str:
    """A quantity. An optional field that is absent gives zero."""
    check = _check(text, f"length({text}) BETWEEN 3 AND {2 + bits // 4}", is_optional, has_whole_bytes=False)
    return f"reinterpretAsUInt{bits}(reverse(unhex(substring({text}, 3 + {check}))))"


def number_or_null(text: str, bits: int = 64) -> str:
    return f"if({text} = '', NULL, {number(text, bits, is_optional=True)})"


def _check(text: str, fits: str, is_optional: bool, has_whole_bytes: bool = True) -> str:
    """It gives 0."""
    digits = f"substring({text}, 3)"
    compare = "equals" if has_whole_bytes else "endsWith"
    is_sound = f"{fits} AND startsWith({text}, '0x') AND {compare}(hex(unhex({digits})), upper({digits}))"
    is_given = f"{text} != '' AND " if is_optional else ""
    name = text.replace("'", "")
    return f"throwIf({is_given}NOT ({is_sound}), '<{name}>')"
