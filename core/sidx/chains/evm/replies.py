"""How a table's rows come of a block's replies, and SQL that reads the values in those.

ClickHouse's own conversions accept anything: bad hex, a number that is too wide, a hash that is too short.
Each of these fails the statement instead, and names the field.
"""

from dataclasses import dataclass, field

from sidx.chain import LakeTable

BLOCK, RECEIPTS, TRACES, DIFFS = REPLIES = ("block", "receipts", "traces", "diffs")
Json = bytes | memoryview
ZERO_ADDRESS = "0x" + "00" * 20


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
    is_wrong = _is_not(2 + 2 * size, is_optional) if size else "% 2"
    return f"substring(unhex({text}), 2 + {_check(text, is_wrong, is_optional)})"


def address(text: str, is_optional: bool = False) -> str:
    return f"lower(substring({text}, 1 + {_check(text, _is_not(42, is_optional), is_optional)}))"


def number(text: str, bits: int = 64, is_optional: bool = False) -> str:
    """A quantity. An optional field that is absent gives zero."""
    check = _check(text, f"> {2 + bits // 4}", is_optional)
    return f"reinterpretAsUInt{bits}(reverse(unhex(substring({text}, 3 + {check}))))"


def number_or_null(text: str, bits: int = 64) -> str:
    return f"if({text} = '', NULL, {number(text, bits, is_optional=True)})"


def _is_not(length: int, is_optional: bool) -> str:
    return f"NOT IN (0, {length})" if is_optional else f"!= {length}"


def _check(text: str, length_is_wrong: str, is_optional: bool) -> str:
    """It gives 0. A pattern that also counted the digits would take five times as long."""
    pattern = "^(0x[0-9a-fA-F]*)?$" if is_optional else "^0x[0-9a-fA-F]*$"
    return f"throwIf(NOT match({text}, '{pattern}') OR length({text}) {length_is_wrong}, '<{text}>')"
