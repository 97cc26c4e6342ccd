"""All that is known about a new plugin's contracts, before any code is written."""

from abc import ABC, abstractmethod
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from sidx.errors import PluginError
from sidx.language import Protocol
from sidx.language.latest import Latest
from sidx.language.steps import Input, Step
from sidx.testing import Decoded

ROLE = "contract"

_SUBJECTS = {Input.EVENT: "events", Input.CALL: "calls", Input.INVOCATION: "calls", Input.STORAGE: "storage"}


@dataclass
class Blueprint(ABC):
    module: ClassVar[str]
    """Where the chain's plugin language is imported from."""
    imported: ClassVar[Set[str]]
    """What generated code may need of it."""
    why_unused: ClassVar[str]
    """Words that follow "which"."""

    network: str | None
    """None for a network on which a plugin cannot list contracts."""
    contracts: list[str]
    unused: list[str] = field(default_factory=list)
    """What is declared, and gets no table."""

    @abstractmethod
    def protocol(self, name: str) -> Protocol: ...

    @property
    @abstractmethod
    def role_options(self) -> dict[str, Any]:
        """The arguments of `Contracts`, after the role's name."""

    @property
    @abstractmethod
    def stand_ins(self) -> dict[str, list[str]]:
        """The emitters of the fixtures that the plugin does not list."""

    @property
    @abstractmethod
    def fixtures_network(self) -> str:
        """The first one on which the plugin has members, as for its page."""

    @property
    @abstractmethod
    def fixtures(self) -> dict[str, bytes]:
        """The content of each file."""

    @property
    def advice(self) -> str:
        """The comment above the role."""
        if self.contracts:
            return "" if self.network else "Its members on this network are in sidx.toml."
        return "Only these contracts are decoded. List yours here."

    def learn_from(self, decoded: Decoded) -> bool:
        """Takes in what its fixtures gave, and tells whether that changed the protocol."""
        return False


def new_protocol(name: str, parsers: Sequence[Step], views: Sequence[Latest] = ()) -> Protocol:
    draft = Protocol(name, parsers=parsers)
    latest = f"SELECT * FROM {draft.tables[0].name} ORDER BY {draft.language.naming.name('ledger')} DESC LIMIT 10"
    *others, last = dict.fromkeys(_SUBJECTS[step.input] for step in parsers)
    doc = f"The {', '.join(others)}{' and ' * bool(others)}{last} of {name}."
    return Protocol(name, doc, parsers=parsers, views=views, queries={"The latest rows": latest})


def read_file(path: Path, most_mib: int, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read((most_mib << 20) + 1)
    except OSError as error:
        raise PluginError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > most_mib << 20:
        raise PluginError(f"{path}: not {what}: it is larger than {most_mib} MiB")
    return content
