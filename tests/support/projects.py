"""Projects that `sidx plugin new` wrote."""

import runpy
import sys

import pytest


def imported(plugin, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(plugin.directory)
        protocol = runpy.run_path(plugin.directory / f"sidx_{name}" / "__init__.py")["protocol"]
    for module in (f"sidx_{name}", f"sidx_{name}.tables"):
        del sys.modules[module]
    return protocol
