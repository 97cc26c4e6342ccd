"""The events and functions in an ABI file, whichever tool wrote it."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from sidx.authoring.scaffold.blueprint import read_file
from sidx.errors import PluginError

_WRAPPERS = ("abi", "ABI", "result", "output")
"""The keys under which Foundry, Hardhat, Truffle, solc's metadata and Etherscan keep the ABI."""
_WHAT = "an ABI, or a Foundry or Hardhat artifact"


class Parameter(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    type: str
    name: str | None = None
    components: tuple["Parameter", ...] | None = None
    indexed: bool | None = None

    def spelt(self, with_names: bool = False) -> str:
        """As in Solidity, with a struct written out as a tuple."""
        members = ", ".join(each.spelt(with_names) for each in self.components or ())
        own = f"({members}){self.type.removeprefix('tuple')}" if self.type.startswith("tuple") else self.type
        return " ".join(filter(None, [own, "indexed" if self.indexed else "", self.name if with_names else ""]))


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    type: Literal["event", "function", "constructor", "fallback", "receive", "error"] = "function"
    name: str = ""
    inputs: tuple[Parameter, ...] = ()
    anonymous: bool | None = None
    mutability: str | None = Field(default=None, alias="stateMutability")
    constant: bool | None = None
    """What compilers before Solidity 0.4.16 write for `view`."""

    @property
    def is_event(self) -> bool:
        return self.type == "event"

    @property
    def changes_state(self) -> bool:
        return self.type == "function" and not self.constant and self.mutability not in ("view", "pure")

    @property
    def takes_values(self) -> bool:
        return bool(self.inputs) or self.mutability == "payable"

    def spelt(self, with_names: bool = False) -> str:
        inputs = ", ".join(each.spelt(with_names) for each in self.inputs)
        return f"{self.name}({inputs})" + " anonymous" * bool(self.anonymous)


def read_abi(path: Path) -> list[Entry]:
    try:
        entries = TypeAdapter(list[Entry]).validate_python(_unwrapped(json.loads(read_file(path, 64, _WHAT))))
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{step!r}]" for step in first["loc"])
        raise PluginError(f"{path} is not {_WHAT}: at {place}, {first['msg'].lower()}") from None
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise PluginError(f"{path} is not {_WHAT}: it is not JSON ({error})") from None
    except (ValueError, RecursionError) as error:
        raise PluginError(f"{path} is not {_WHAT}: {error}") from None
    if entries and not any(entry.name or entry.type != "function" for entry in entries):
        raise PluginError(f"{path} is not {_WHAT}: its list holds no event and no function")
    return entries


def is_abi(path: Path) -> bool:
    try:
        return bool(read_abi(path))
    except PluginError:
        return False


def _unwrapped(content: Any) -> list[Any]:
    """The list of entries. Raises ValueError with what is there instead."""
    match content:
        case str() if content.lstrip().startswith("["):
            return _unwrapped(json.loads(content))
        case str():
            raise ValueError(f"where the ABI should be, it says {content[:200]!r}")
        case [{"ABI": wrapped}]:
            return _unwrapped(wrapped)
        case [str(), *_]:
            raise ValueError("it lists signatures as text. Give the JSON form, as the compiler writes it")
        case list():
            return content
        case {"contracts": dict()}:
            raise ValueError("it is the output of a whole build. Give one contract's artifact")
        case dict():
            for key in (key for key in _WRAPPERS if key in content):
                return _unwrapped(content[key])
    raise ValueError("it is no list of entries, and has no key `abi`")
