"""Who is watched, and with which version at each position. This is pure: `resolver` reads what it needs."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import NamedTuple

from sidx.chains.stellar.code import CodeHistory
from sidx.compiler.context import EITHER, START, UNKNOWN, UNLISTED, Member
from sidx.language.contracts import Contracts
from sidx.language.protocol import Protocol
from sidx.ranges import changes_in

Ground = Enum("Ground", "LISTED DISCOVERED CODE")
"""Why a contract is a member. Anyone may be behind the last two, and may have changed the code since."""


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
    return Member.always(role.name, version if version and version in role.versions else UNKNOWN)


def with_history(member: Member, role: Contracts, history: CodeHistory, ground: Ground) -> Member:
    """A hash that the lake knows decides the version. Elsewhere the member keeps the one it came with, if it may.

    A member by its code alone is one only where that code is proven, and none that anyone can deploy is trusted again
    after it was last seen to run unlisted code.
    """
    assumed = UNLISTED if ground is Ground.CODE else member.timeline[0][1]
    unlisted = UNKNOWN if role.by_shape and ground is not Ground.CODE else UNLISTED
    steps = [(START, assumed)]
    for position, hashes in history:
        before = steps[-1][1]
        if hashes:
            version = (
                EITHER.join(sorted({role.wasm[each] for each in hashes})) if hashes <= role.wasm.keys() else unlisted
            )
        elif ground is Ground.CODE:
            version = before if role.immutable else UNLISTED
        else:
            version = before if before == UNLISTED and ground is Ground.DISCOVERED else assumed
        steps.append((position, version))
    return Member(member.role, tuple(changes_in(steps)))
