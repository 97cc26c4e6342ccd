"""A real node on a loopback port, and real contracts: what `make evm-tools` installs. Tests skip without it."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import eth_abi
import pytest
import requests

from sidx.testing.evm import keccak

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
PACKAGES = TOOLS / "evm" / "node_modules"
BINARY = next(PACKAGES.glob("@foundry-rs/anvil-*/bin/anvil"), None)
CRYO = TOOLS / "cryo"
GAS = hex(15_000_000)

needs_anvil = pytest.mark.skipif(BINARY is None, reason="anvil is absent: `make evm-tools` installs it")
needs_cryo = pytest.mark.skipif(not (CRYO / "cryo").is_dir(), reason="Cryo is absent: `make evm-tools` installs it")


def artifact(path):
    """Such as that of "@uniswap/v2-core/build/UniswapV2Factory.json"."""
    return json.loads((PACKAGES / path).read_text())


def compiled(source, folder):
    """The bytecode of each contract of some Solidity, by name. It may import the installed packages."""
    (folder / "Test.sol").write_text(source)
    solc = [PACKAGES / ".bin" / "solcjs", "--bin", "--optimize", "--base-path", ".", "--include-path", PACKAGES]
    subprocess.run([*solc, "-o", "build", "Test.sol"], cwd=folder, check=True, capture_output=True)
    return {path.stem.removeprefix("Test_sol_"): path.read_text() for path in folder.glob("build/Test_sol_*.bin")}


def encoded(signature, *values):
    """The data of a call, such as of "transfer(address,uint256)"."""
    types = signature[signature.index("(") :]
    if types == "()":
        return keccak(signature.encode())[:4]
    # As a tuple with dynamic parts, the arguments would follow an offset.
    members = [each.to_type_str() for each in eth_abi.grammar.parse(types).components]
    return keccak(signature.encode())[:4] + eth_abi.encode(members, values)


def freeze(url, datasets, first, last, folder):
    """Have Cryo write Parquet files. It has a process of its own, since it can abort the interpreter."""
    script = (
        "import cryo, os, sys\n"
        "for name in sys.argv[4:]:\n"
        "    done = cryo.freeze(name, blocks=[sys.argv[2]], rpc=sys.argv[1], output_dir=sys.argv[3], columns=['all'],\n"
        "                       chunk_size=100, no_verbose=True)\n"
        "    assert not done['n_errored'], (name, done)\n"
        "os._exit(0)"
    )
    command = [sys.executable, "-c", script, url, f"{first}:{last + 1}", folder, *datasets]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(CRYO)}, check=True, capture_output=True)


class Anvil:
    """`with Anvil() as node`. Each transaction is mined at once, in a block of its own."""

    def __init__(self, *options, chain_id=31337):
        if BINARY is None:
            pytest.skip(needs_anvil.kwargs["reason"])
        self.network = f"evm:{chain_id}"
        command = [BINARY, "--host", "127.0.0.1", "--port", "0", "--chain-id", str(chain_id), "--hardfork", "prague"]
        self.process = subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True)
        address = next(line for line in self.process.stdout if line.startswith("Listening on")).split()[-1]
        threading.Thread(target=self.process.stdout.read, daemon=True).start()
        self.url, self._session = f"http://{address}", requests.Session()
        self.accounts = [account.lower() for account in self.rpc("eth_accounts")]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    @property
    def head(self):
        return int(self.rpc("eth_blockNumber"), 16)

    def rpc(self, method, *params):
        reply = self._session.post(
            self.url, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        ).json()
        assert "error" not in reply, reply["error"]
        return reply["result"]

    def transaction(self, to, data=b"", *values, sender=None, value=0, **fields):
        """As `eth_sendTransaction` and `anvil_reorg` take it. `data` is bytes, or a signature before its values."""
        data = encoded(data, *values) if isinstance(data, str) else data
        sender = sender or self.accounts[0]
        return {"from": sender, "to": to, "data": f"0x{data.hex()}", "value": hex(value), "gas": GAS, **fields}

    def send(self, to, data=b"", *values, may_fail=False, **options):
        """The receipt."""
        receipt = self.rpc("eth_sendTransactionSync", self.transaction(to, data, *values, **options))
        assert may_fail or receipt["status"] == "0x1", f"{data!r} failed"
        return receipt

    def deploy(self, bytecode, types=(), *values, **options):
        """The address. `bytecode` is hex or an artifact, and `types` is a list of the constructor's."""
        text = bytecode if isinstance(bytecode, str) else bytecode["bytecode"]
        code = bytes.fromhex(text.removeprefix("0x")) + eth_abi.encode(types, values)
        return self.send(None, code, **options)["contractAddress"].lower()

    def read(self, to, signature, *values, returns="uint256"):
        result = self.rpc("eth_call", self.transaction(to, signature, *values), "latest")
        return eth_abi.decode([returns], bytes.fromhex(result[2:]))[0]
