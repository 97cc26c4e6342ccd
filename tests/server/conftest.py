import pytest

from sidx import Indexer
from sidx.registry import plugin_manager
from tests.support import market
from tests.support.api import served


@pytest.fixture
def indexer(workdir):
    plugin_manager().register(market, "market")
    with Indexer() as opened:
        yield opened
    plugin_manager().unregister(market)


@pytest.fixture
def api(indexer):
    with served(indexer) as client:
        yield client
