"""The command line: a thin layer over `sidx.Indexer`, with one module for each group of commands."""

from sidx.cli.app import app, main

__all__ = ["app", "main"]
