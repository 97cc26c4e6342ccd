"""All that a statement knows beyond its own ledgers: who the members are, their versions, and what lookups find."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cache, cached_property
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

    @staticmethod
    @cache
    def always(role: str, version: str) -> "Member":
        """One object for all that are alike, since a factory may have made a million."""
        return Member(role, ((START, version),))

    @staticmethod
    def from_json(text: bytes) -> "Member":
        role, steps = json.loads(text)
        return Member(role, tuple(((toid, sum(place)), version) for toid, version, *place in steps))

    def as_json(self) -> str:
        steps = [[toid, version, place] if place else [toid, version] for (toid, place), version in self.timeline]
        return _to_json([self.role, steps])


_to_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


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
        from msgspec import Raw
        from msgspec.json import decode

        members, lookups = decode(text, type=tuple[dict[str, Raw], dict[str, dict[str, str]]])
        read = cache(Member.from_json)
        return cls({key: read(bytes(member)) for key, member in members.items()}, lookups)

    def since(self, position: tuple[int, int]) -> "Context":
        """With each member's version at a position in the place of its earlier ones."""

        @cache
        def shortened(member: Member) -> Member:
            version = [version for start, version in member.timeline if start <= position][-1]
            return Member(member.role, ((START, version), *(step for step in member.timeline if step[0] > position)))

        return Context({key: shortened(member) for key, member in self.members.items()}, self.lookups)

    @cached_property
    def as_json(self) -> str:
        """What members have in common is written once. An address needs no escaping."""
        spelt = cache(Member.as_json)
        members = ",".join(f'"{key}":{spelt(self.members[key])}' for key in sorted(self.members))
        return f"[{{{members}}},{_to_json(self.lookups)}]"

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.as_json.encode()).hexdigest()[:32]


def lookup_name(lookup: Lookup) -> str:
    return f"{table_of(lookup.source).name}.{lookup.source.name} by {', '.join(lookup.keys)}"
