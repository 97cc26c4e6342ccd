"""Who is watched, and with which version at each position. This is pure: `resolver` reads what it needs."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sidx.compiler.context import UNKNOWN, UNLISTED, Member
from sidx.language.contracts import Contracts
from sidx.language.protocol import Protocol


class Discovery(NamedTuple):
    """A contract that a decoded row names."""

    role: str
    child: str
    parent: str
    parent_version: str | None


def reachable(protocol: Protocol, roots: Mapping[str, Member], discoveries: Iterable[Discovery]) -> dict[str, Member]:
    """Members are found from the declared ones outwards, so that rows left by a former member keep nobody in.

    A contract has one role: the one that lists it, else the first declared of those that discover it soonest.
    """
    members, order = dict(roots), list(protocol.roles)
    pending = sorted(discoveries, key=lambda found: order.index(found.role))
    is_open = any(role.any_contract for role in protocol.roles.values())
    while ready := [found for found in pending if found.child not in members and (found.parent in members or is_open)]:
        versions: dict[str, tuple[str, set[str | None]]] = {}
        for found in ready:
            role, seen = versions.setdefault(found.child, (found.role, set()))
            if role == found.role:
                seen.add(found.parent_version)
        members |= {child: _inheriting(protocol.roles[role], seen) for child, (role, seen) in versions.items()}
    return members


def _inheriting(role: Contracts, parent_versions: set[str | None]) -> Member:
    version = parent_versions.pop() if role.immutable and len(parent_versions) == 1 else None
    return Member(role.name, ((0, version if version and version in role.versions else UNKNOWN),))


def with_history(member: Member, role: Contracts, history: Iterable[tuple[int, str | None]]) -> Member:
    """A hash that the lake knows decides the version. Elsewhere the member keeps the one it came with."""
    assumed = member.timeline[0][1]
    unlisted = UNKNOWN if role.by_shape else UNLISTED
    steps = {0: assumed} | {since: role.wasm.get(digest, unlisted) if digest else assumed for since, digest in history}
    timeline: list[tuple[int, str]] = []
    for since, version in steps.items():
        if not timeline or timeline[-1][1] != version:
            timeline.append((since, version))
    return Member(member.role, tuple(timeline))
