"""All that a statement knows beyond its own ledgers: who the members are, their versions, and what lookups find."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sidx.language.contracts import UNNAMED
from sidx.language.protocol import Protocol
from sidx.language.rows import Lookup, table_of

UNKNOWN = "?"
"""The version of a contract whose code the lake does not know, so that the shape decides."""
UNLISTED = "!"
"""The version of a contract that runs code which its role does not list."""
EITHER = "\n"
"""Joins the versions that a contract may be of, in the rest of an operation that upgraded it."""

START = (0, 0)


class Member(NamedTuple):
    role: str
    timeline: tuple[tuple[tuple[int, int], str], ...]
    """(the TOID and the place in that operation from which it holds, version), ascending from `START`."""

    @classmethod
    def always(cls, role: str, version: str) -> "Member":
        return cls(role, ((START, version),))


@dataclass(frozen=True)
class Context:
    members: dict[str, Member] = field(default_factory=dict)
    lookups: dict[str, dict[str, str]] = field(default_factory=dict)
    """By `lookup_name`: each key and its value, as ClickHouse prints them, with bytes as Latin-1."""

    @classmethod
    def declared(cls, protocol: Protocol, passphrase: str) -> "Context":
        """What the declaration alone says."""
        members: dict[str, Member] = {}
        for role in protocol.roles.values():
            for contract, version in protocol.listed(role, passphrase).items():
                is_known = role.immutable and version != UNNAMED
                members.setdefault(contract, Member.always(role.name, version if is_known else UNKNOWN))
        return cls(members)

    @classmethod
    def from_json(cls, text: str) -> "Context":
        members, lookups = json.loads(text)
        timelines = {
            key: Member(role, tuple(((toid, sum(place)), version) for toid, version, *place in steps))
            for key, (role, steps) in members.items()
        }
        return cls(timelines, lookups)

    @cached_property
    def as_json(self) -> str:
        members = {
            key: [role, [[toid, version, place] if place else [toid, version] for (toid, place), version in timeline]]
            for key, (role, timeline) in self.members.items()
        }
        return json.dumps([members, self.lookups], sort_keys=True, separators=(",", ":"))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.as_json.encode()).hexdigest()[:32]


def lookup_name(lookup: Lookup) -> str:
    return f"{table_of(lookup.source).name}.{lookup.source.name} by {', '.join(lookup.keys)}"
