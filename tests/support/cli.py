"""Runs the command line, inside the test's process or as a user would."""

import json
import logging
import os
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from sidx.cli import app

SIDX = str(Path(sys.executable).with_name("sidx"))


class Cli:
    def __call__(self, *arguments, code=0, stdin=None):
        result = CliRunner().invoke(app, [str(each) for each in arguments], input=stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def rows(self, sql, *options):
        lines = self("query", sql, "--format", "jsonl", *options).stdout.splitlines()
        return [tuple(json.loads(line).values()) for line in lines]


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    """An empty working directory, and no SIDX_* variable."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("SIDX_")]:
        monkeypatch.delenv(name)
    return tmp_path


@pytest.fixture
def sidx(workdir):
    root, ours = logging.getLogger(), logging.getLogger("sidx")
    handlers, level = root.handlers[:], ours.level
    yield Cli()
    root.handlers[:] = handlers
    ours.setLevel(level)
