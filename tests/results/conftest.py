import pytest

from sidx import Indexer


@pytest.fixture(scope="module")
def indexer(tmp_path_factory):
    with Indexer(tmp_path_factory.mktemp("results")) as opened:
        opened.writer()
        yield opened
