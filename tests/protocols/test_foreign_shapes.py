"""Some shapes are known in real bytes only from forks. These give rows once an operator lists the fork."""

import json

import pytest

from sidx.testing import decode
from tests.protocols.test_samples import position, rows_by_position, sample_faults, samples
from tests.shared import EVENTS, needs_shared

pytestmark = needs_shared

FORKS = {
    "blend": ("lookalike/blend_blnt_fork.jsonl", lambda forks: {"v2": forks}),
    "aquarius": ("aquarius.jsonl", list),
}


def is_of_a_fork(sample):
    return sample.get("_version") == "blnt-fork" or "Aquarius shape" in sample.get("_note", "")


@pytest.mark.slow
@pytest.mark.parametrize("plugin", FORKS)
def test_a_listed_forks_samples_give_their_values(plugin, tmp_path):
    file, listing = FORKS[plugin]
    lines = list(filter(is_of_a_fork, samples(EVENTS / file)))
    (tmp_path / "fork.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))

    decoded = decode(
        plugin, tmp_path / "fork.jsonl", contracts={"pool": listing([line["contractId"] for line in lines])}
    )

    rows = rows_by_position(row for table in decoded.protocols[0].tables for row in decoded[table.name])
    assert len(lines) > 1
    assert rows.keys() == set(map(position, lines))
    assert [fault for line in lines for fault in sample_faults({**line, "_foreign": False}, rows)] == []
