import random

import pytest

from sidx.testing import builders as b
from tests.snapshots.worlds import busy_network


@pytest.fixture(scope="session")
def network():
    return busy_network(random.Random(1))


@pytest.fixture(scope="session")
def archive(network, tmp_path_factory):
    return network.write_archive(tmp_path_factory.mktemp("archive"))


@pytest.fixture(scope="session")
def ledgers(network, tmp_path_factory):
    return b.write_lake(tmp_path_factory.mktemp("ledgers"), network, ledgers_per_batch=16)
