"""The plugin language, bound to ABI types, addresses and chain IDs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, TypeVar

from sidx.chains.evm.naming import NAMING
from sidx.chains.evm.networks import NETWORKS, PREFIX, chain_id_of, is_network
from sidx.errors import PluginError
from sidx.language import Language, contracts, networks, protocol
from sidx.language.contracts import ByVersion
from sidx.language.steps import Input
from sidx_decoders.errors import WireError
from sidx_decoders.evm import inputs
from sidx_decoders.evm.columns import Elementary
from sidx_decoders.evm.signatures import parse_address
from sidx_decoders.evm.vocabulary import vocabulary
from sidx_decoders.patterns import Column
from sidx_decoders.patterns.forms import Call
from sidx_decoders.sql.expr import all_of, name

Value = TypeVar("Value")
Rows = Iterable[Sequence[object]]

ABI = Language(
    chain="evm",
    networks=tuple(NETWORKS.values()),
    has_network=is_network,
    naming=NAMING,
    datasets={Input.EVENT: "logs", Input.CALL: "transactions", Input.INVOCATION: "traces"},
    parse_contract=parse_address,
    column=Elementary,
    pictures={
        "event": inputs.event,
        "call": inputs.call,
        "invocation": inputs.invocation,
        "ignore": inputs.events_named,
    },
    match_topics=inputs.match_topics,
    vocabulary=lambda _: vocabulary(Input.EVENT, Input.CALL, Input.INVOCATION),
    reasons={"unknown_outcome": all_of(name("_input").eq(Input.CALL.value), name("topic_count").eq(0))},
)


def _by_network(named: Sequence[Value], chains: Mapping[int, Value] | None) -> dict[str, Value]:
    """`named` has a value for each network that has a name."""
    values = dict(zip(NETWORKS.values(), named, strict=True))
    for chain_id, value in (chains or {}).items():
        if values.get(network := _network(chain_id)):
            raise PluginError(f"expected each network once, found chain {chain_id} by its name too")
        values[network] = value
    return values


def _network(key: int | str) -> str:
    if type(key) is int and key > 0:
        return f"{PREFIX}{key}"
    if key not in (*NETWORKS, *NETWORKS.values()):
        raise PluginError(f"expected a chain ID or one of {', '.join(NETWORKS)}, found {key!r}")
    return NETWORKS.get(str(key), str(key))


def _stored_form(text: str) -> str:
    """What is no address stays as it is, for validation to name with its plugin and role."""
    try:
        return parse_address(text)
    except WireError:
        return text


class Protocol(protocol.Protocol):
    __doc__ = protocol.Protocol.__doc__
    __init__ = protocol.Protocol.__init__  # Type checkers would otherwise make one of the fields.

    chain_language: ClassVar[Language] = ABI


class Contracts(contracts.Contracts):
    """A role in a protocol, such as its factory or its pools.

    Its members are the addresses listed for the network, by its name or in `chains` by its chain ID, and the contracts
    found in the column `discovered_by`. With `any_contract`, every contract that has no other role is a member.

    A member has the version that it is listed under, or else its factory's, if that is among `versions`. `first_block`
    says, by a network's name or chain ID, where the role starts.
    """

    language: ClassVar[Language] = ABI

    def __init__(
        self,
        name: str,
        doc: str = "",
        *,
        ethereum: ByVersion = (),
        gnosis: ByVersion = (),
        celo: ByVersion = (),
        chains: Mapping[int, ByVersion] | None = None,
        discovered_by: Column | Iterable[Column] = (),
        versions: Iterable[str] = (),
        any_contract: bool = False,
        first_block: Mapping[str, int] | Mapping[int, int] | Mapping[int | str, int] | None = None,
    ) -> None:
        if not isinstance(first_block := first_block or {}, Mapping):
            raise PluginError(f"{name}: expected `first_block=` by network, as in {{'ethereum': {first_block!r}}}")
        super().__init__(
            _by_network([ethereum, gnosis, celo], chains),
            (),
            discovered_by,
            _stored_form,
            name=name,
            doc=doc,
            inherited_versions=versions,
            immutable=True,
            any_contract=any_contract,
            first_ledgers={_network(key): block for key, block in first_block.items()},
        )


class PerNetwork(networks.PerNetwork):
    """A constant that differs by network, and is NULL on any other."""

    def __init__(
        self,
        *,
        ethereum: object = None,
        gnosis: object = None,
        celo: object = None,
        chains: Mapping[int, object] | None = None,
    ) -> None:
        super().__init__(_by_network([ethereum, gnosis, celo], chains))

    def spelling(self) -> object:
        others = {chain_id_of(key): value for key, value in self.values.items() if key not in NETWORKS.values()}
        return Call("PerNetwork", **{label: self.values[key] for label, key in NETWORKS.items()}, chains=others or None)


class Seeds(networks.Seeds):
    """Rows that a table ships, for lakes that start after they were emitted. Their `block_number` is 0.

    A seed shows until a decoded row has the same value in the first of its columns.
    """

    def __init__(
        self,
        *columns: Column,
        ethereum: Rows = (),
        gnosis: Rows = (),
        celo: Rows = (),
        chains: Mapping[int, Rows] | None = None,
    ) -> None:
        super().__init__(columns, _by_network([ethereum, gnosis, celo], chains))

    def shown(self, column: Column, value: object) -> object:
        if isinstance(value, bytes):
            return f"0x{value.hex()}"
        return parse_address(value) if column.is_address and value is not None else value
