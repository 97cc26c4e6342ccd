"""Follows the tutorial in an empty folder. A `text` block lists lines that the commands before it print."""

import shlex
import subprocess
import sys
import tomllib
from string import Template

import pytest

from sidx.registry import plugin_manager
from tests.docs.blocks import blocks

pytestmark = pytest.mark.slow


def forget_plugins():
    """As a new process would. Starting one for each of sidx's commands would double the time."""
    plugin_manager.cache_clear()
    for module in [name for name in sys.modules if name.startswith(("sidx_tipjar", "sidx_piggy"))]:
        del sys.modules[module]


class Reader:
    def __init__(self, sidx, folder, monkeypatch):
        self.sidx, self.folder, self.monkeypatch = sidx, folder, monkeypatch
        self.variables, self.printed = {}, ""

    def run(self, commands):
        self.printed = ""
        for line in commands.splitlines():
            is_meant_to_fail = line.startswith("sidx plugin check") and commands.endswith(f"{line}\n")
            self.printed += self.output_of(
                *shlex.split(Template(line).substitute(self.variables)), code=is_meant_to_fail
            )

    def output_of(self, program, *arguments, code):
        forget_plugins()
        match program, arguments:
            case "sidx", _:
                return self.sidx(*arguments, code=code).stdout
            case "cat", [path]:
                return (self.folder / path).read_text()
            case "pip", ["install", "-e", project]:
                self.install(self.folder / project)
            case "python" | "pytest", _:
                module = ["-m", program] * (program == "pytest")
                done = subprocess.run([sys.executable, *module, *arguments], capture_output=True, text=True)
                assert done.returncode == 0, done.stdout + done.stderr
                return done.stdout
            case _:
                name, value = program.split("=")
                self.variables[name] = value
        return ""

    def install(self, project):
        """What pip would leave, without its download of a build backend or a change to this environment."""
        declared = tomllib.loads((project / "pyproject.toml").read_text())["project"]
        [(name, module)] = declared["entry-points"]["sidx"].items()
        (record := project / f"{module}-0.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: {declared['name']}\nVersion: 0\n")
        (record / "entry_points.txt").write_text(f"[sidx]\n{name} = {module}\n")
        self.monkeypatch.syspath_prepend(project)
        self.monkeypatch.setenv("PYTHONPATH", str(project))

    def save(self, title, code):
        if title.endswith(".py"):
            (self.folder / title).write_text(code)
        else:
            path = self.folder / "sidx-tipjar/sidx_tipjar/__init__.py"
            path.write_text(path.read_text().replace("    ],\n", f"{code}    ],\n"))

    def sees(self, text):
        printed = iter(self.printed.splitlines())
        assert [line for line in text.splitlines() if line != "…" and line not in printed] == [], self.printed


@pytest.fixture
def reader(sidx, workdir, monkeypatch):
    yield Reader(sidx, workdir, monkeypatch)
    forget_plugins()


def test_the_tutorial_does_what_it_says(reader):
    environment, *steps = blocks("tutorial.md")
    assert "venv" in environment.text
    for language, title, text in steps:
        if language == "sh":
            reader.run(text)
        elif language == "python":
            reader.save(title, text)
        else:
            reader.sees(text)
    page = (reader.folder / "sidx-tipjar/docs/tipjar.md").read_text()
    assert all(each in page for each in ("| refund | jar |", "Money put in the jar.", 'note: "Thanks!"'))
