"""The names of the formats. The command line reads this module, so it imports nothing heavy."""

from enum import StrEnum
from pathlib import Path


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"
    PARQUET = "parquet"

    @classmethod
    def of_file(cls, path: Path) -> "Format":
        """The format that a file's suffix names, or else a table."""
        return next((each for each in cls if path.suffix.lower() == f".{each}"), cls.TABLE)
