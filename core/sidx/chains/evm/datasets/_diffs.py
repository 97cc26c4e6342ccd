"""The four tables of changes of state differ only in the field of an account that they follow."""

from collections.abc import Iterable

from sidx.chain import BY_CONTRACT, BY_TIME, Column
from sidx.chains.evm.datasets._columns import BY_TRANSACTION, OF_BLOCK, contract, position
from sidx.chains.evm.replies import DIFFS, BlockTable

_SHAPE = "Tuple(`*` Tuple(from String, to String), `+` String, `-` String)"


def diffs_table(field: str, doc: str, zero: str, values: Iterable[Column], key: tuple[str, ...] = ()) -> BlockTable:
    """`values` may name `before`, `after` and `diff.slot`. The new starts at `zero`, and the deleted ends so."""
    changes = f"arrayMap(diff -> JSONExtract(diff.change, '{_SHAPE}'), {field}_changes)"

    def side(changed: str, alone: str) -> str:
        is_unknown = "throwIf(concat(change.1.1, change.1.2, change.2, change.3) = '', '<stateDiff>')"
        return (
            f"arrayMap(change -> multiIf({is_unknown}, '', {changed} != '', {changed}, {alone} != '', {alone}, "
            f"'{zero}'), {changes})"
        )

    return BlockTable(
        f"evm_{field}_diffs",
        doc,
        columns=(
            *OF_BLOCK,
            *position("diff.transactionHash", "diff.position"),
            *contract("address", "The account", "diff.address"),
            *values,
        ),
        order_by=BY_CONTRACT,
        key=("tx_index", "contract_id", *key),
        indexes=(
            BY_TIME,
            BY_TRANSACTION,
        ),
        count_column=f"{field}_diff_count",
        reply=DIFFS,
        each={
            "diff": f"{field}_changes",
            "before": side("change.1.1", "change.3"),
            "after": side("change.1.2", "change.2"),
        },
        where="before != after",
    )
