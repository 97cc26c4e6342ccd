"""The examples of the pages for a plugin's author."""

import pytest

from tests.docs.blocks import blocks

EXAMPLES = [
    block.text for page in ("testing.md", "generating.md") for block in blocks(page) if block.language == "python"
]


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_runs_and_asserts_something(example, workdir):
    assert "assert " in example
    exec(example, {})
