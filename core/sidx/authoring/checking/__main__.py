"""The process in which `measure_coverage` decodes a plugin's fixtures."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from sidx.authoring.checking.coverage import Tally
from sidx.authoring.pages import decoded_examples
from sidx.errors import SidxError
from sidx.registry import Registry
from sidx.testing import decoding


def main(plugin: str, answer: str) -> None:
    """The tests run only if the shipped fixtures leave a parser out."""
    registry = Registry.load()
    tally, module = Tally(registry.get(plugin)), registry.modules[plugin]
    decoding.observers.append(tally)
    try:
        decoded_examples(tally.protocol, module)
    except SidxError as error:
        sys.exit(str(error))
    tests_fail = bool(tally.unreached) and not _run_tests(module)
    Path(answer).write_text(json.dumps([list(tally.unreached), tests_fail]))


def _run_tests(module: ModuleType) -> bool:
    """Whether none failed."""
    if not (tests := _test_files(module)) or not find_spec("pytest"):
        return True
    import pytest

    return pytest.main(["-p", "no:cacheprovider", *map(str, tests)]) == pytest.ExitCode.OK


def _test_files(module: ModuleType) -> list[Path]:
    """Those inside the package, and in the `tests` folder of the project that holds it."""
    folder = Path(module.__file__ or "").parent
    above = folder.parent if module.__package__ else folder
    project = above.parent if above.name == "src" else above
    own = [*folder.rglob("test_*.py")] if module.__package__ else []
    if (project / "pyproject.toml").is_file():
        own += [*project.glob("test_*.py"), *project.glob("tests/**/test_*.py")]
    return sorted(own)


main(*sys.argv[1:])
