"""Which chain a network, or what a user typed, is of. A chain's code is imported only when it is chosen."""

from typing import TYPE_CHECKING

from sidx.chain import Chain, InputParsers
from sidx.chains.evm import networks as evm
from sidx.chains.evm import user_input as evm_input
from sidx.chains.stellar import user_input as stellar_input
from sidx.chains.stellar.networks import PASSPHRASES, PUBNET
from sidx.errors import SettingsError
from sidx.text import bare, did_you_mean

if TYPE_CHECKING:
    from sidx.store import Store

DEFAULT_NETWORK = PUBNET
NETWORKS = PASSPHRASES | evm.NAMED
"""The IDs of the networks that have a name. A Stellar network's ID is its passphrase."""


def chain_of(network: str | None) -> Chain:
    if network and evm.is_network(network):
        from sidx.chains.evm.chain import EVM

        return EVM
    from sidx.chains.stellar.chain import STELLAR

    return STELLAR


def open_store(location: str, network: str | None, read_only: bool = False) -> "Store":
    """Open a directory or a URL for this process alone."""
    from sidx.database.connection import open_engine
    from sidx.store import open_bound

    return open_bound(open_engine(location, read_only), chain_of, network, read_only)


def network_name(network: str) -> str:
    """Its name, or else its ID."""
    return next((name for name, known in NETWORKS.items() if known == network), network)


def parse_network(text: str) -> str:
    """The ID. A known passphrase is recognised however it is spaced: a near miss would pass for a private one."""
    known = NETWORKS | {bare(passphrase).lower(): passphrase for passphrase in PASSPHRASES.values()}
    if network := known.get(name := bare(text).lower()) or evm_input.parse_network(text):
        return network
    if hint := did_you_mean(name, NETWORKS):
        raise SettingsError(f"{text!r} is not a network; {hint}")
    return text.strip()


def parse_contract(text: str) -> str:
    return evm_input.parse_contract(text) if evm_input.is_meant_as_address(text) else stellar_input.parse_contract(text)


def parse_address(text: str) -> str:
    """That of a contract or an account."""
    return stellar_input.parse_account(text) or parse_contract(text)


PARSERS = InputParsers(parse_contract, stellar_input.parse_wasm_hash, parse_network)
