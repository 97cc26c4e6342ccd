"""A synthetic chain behind a node, and `sidx cryo` with cryo-indexer's variables."""

import pytest

from sidx.cryo.variables import Variables
from tests.cryo.synthetic import NETWORK, chain_of
from tests.support.evm_node import FakeNode


@pytest.fixture
def node():
    with FakeNode(chain_of(50)) as serving:
        yield serving


@pytest.fixture
def cryo(sidx, node, monkeypatch):
    """Runs one operation, by default on the embedded database `db`. Variables are given in lower case."""

    def run(operation, code=0, port=0, **variables):
        given = {"eth_rpc_url": node.url, "network_name": NETWORK, "sidx_db": "db", "batch_size": 10, "max_retries": 0}
        given |= {"requests_per_second": 10_000, "operation": operation} | variables
        with monkeypatch.context() as patch:
            for name, value in (dict.fromkeys(Variables.model_fields, "") | given).items():
                patch.setenv(name.upper(), str(value))
            return sidx("cryo", "--metrics-port", port, code=code)

    return run
