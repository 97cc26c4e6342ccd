"""Projects that `sidx plugin new` wrote."""

import os
import runpy
import subprocess
import sys

import pytest


def imported(plugin, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(plugin.directory)
        protocol = runpy.run_path(plugin.directory / f"sidx_{name}" / "__init__.py")["protocol"]
    for module in (f"sidx_{name}", f"sidx_{name}.tables"):
        del sys.modules[module]
    return protocol


def run(*arguments, cwd, **variables):
    done = subprocess.run(
        [sys.executable, "-m", *map(str, arguments)],
        cwd=cwd,
        # Told that it is an xdist worker, syrupy would leave its summary to a controller.
        env={name: value for name, value in os.environ.items() if name != "PYTEST_XDIST_WORKER"} | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
