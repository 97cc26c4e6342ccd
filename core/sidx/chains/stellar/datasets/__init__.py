"""Stellar's lake tables. Each public module here declares one `TABLE`, and the `DATASETS` that fill it."""

from importlib import import_module
from pkgutil import iter_modules

from sidx.chain import LEDGERS, Dataset, LakeTable


def declared() -> tuple[tuple[LakeTable, ...], tuple[Dataset, ...]]:
    """The tables of this package's modules, with the headers first, and their datasets."""
    modules = [import_module(f"{__name__}.{name}") for _, name, _ in iter_modules(__path__) if name[0] != "_"]
    tables = sorted((module.TABLE for module in modules), key=lambda table: table.storage != LEDGERS)
    return tuple(tables), tuple(dataset for module in modules for dataset in module.DATASETS)
