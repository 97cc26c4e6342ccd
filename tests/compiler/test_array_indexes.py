"""A newer engine indexes an array by an array, which must give what the form for every engine does."""

from sidx_decoders.sql.expr import gather, lift, with_array_indexes
from sidx_decoders.sql.render import expression


def test_both_forms_give_the_default_outside_the_array(db):
    portable = gather(lift([10, 20, 30]), gather(lift([3, 0, 4, 1]), lift([1, 2, 3, 4, 5, 1])))
    [indexed] = with_array_indexes(portable)
    assert db.has_array_indexes
    assert "arrayReduceInRanges" not in expression(indexed)
    assert db.rows(f"SELECT {expression(portable)}, {expression(indexed)}") == [([30, 0, 0, 10, 0, 30],) * 2]
