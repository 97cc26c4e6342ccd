"""Compiles a protocol to DDL and `INSERT … SELECT` statements. It runs nothing."""

from sidx.compiler.plan import Plan
from sidx.compiler.script import script

__all__ = ["Plan", "script"]
