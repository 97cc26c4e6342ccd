"""Blend: lending pools made by a factory, insured by a backstop, with BLND rewards from an emitter."""

from sidx import Protocol, hookimpl
from sidx_blend.protocol import blend


@hookimpl
def register_protocols() -> list[Protocol]:
    return [blend]
