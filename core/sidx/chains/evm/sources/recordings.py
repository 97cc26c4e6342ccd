"""Blocks from files named BLOCK.METHOD.json or BLOCK.METHOD.json.zst, each with the `result` of one reply."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
import zstandard

from sidx.chains.evm.replies import BLOCK, Json
from sidx.chains.evm.sources.blocks import METHODS, BlockSource, Method, MethodMissingError, stamp_of
from sidx.errors import SourceError
from sidx.ranges.spans import LAST_LEDGER, Span, Spans
from sidx.sources.base import FROM_THE_FIRST, SourceOptions

_NAME = re.compile(r"(?P<block>[0-9]{1,10})\.(?P<method>\w+(\.\w+Tracer)?)\.json(\.zst)?")
_LARGEST_BYTES = 512 << 20
(_WHOLE_BLOCK,) = METHODS[BLOCK]


class Recordings(BlockSource):
    def __init__(self, path: Path, network: str, options: SourceOptions) -> None:
        super().__init__(network, options)
        self.name, self.paths = str(path), [path]
        self._files: dict[tuple[int | str, str], Path] = {}
        if not path.exists():
            raise SourceError(
                f"{path}: no such file or folder. On an EVM network, a source is a node's URL or recordings"
            )
        if not path.is_dir() and not _NAME.fullmatch(path.name):
            raise SourceError(f"{path}: a recording is named BLOCK.METHOD.json, such as 17.{_WHOLE_BLOCK}.json")

    def available(self, within: Span = FROM_THE_FIRST) -> Spans:
        try:
            files = [
                file for path in self.paths for file in (sorted(path.rglob("*.json*")) if path.is_dir() else [path])
            ]
        except OSError as error:
            raise SourceError(f"{self.name}: {error.strerror}") from None
        found: dict[tuple[int | str, str], Path] = {}
        for name, file in ((name, file) for file in files if (name := _NAME.fullmatch(file.name))):
            other = found.setdefault((int(name["block"]), name["method"]), file)
            if other != file and _read(other) != _read(file):
                raise SourceError(f"{other} and {file} are different recordings of the same reply. Remove one")
        self._files = found
        numbers = (int(number) for number, method in self._files if method == _WHOLE_BLOCK.name)
        return Spans.of(number for number in numbers if number <= LAST_LEDGER) & Spans([within])

    def ask(self, method: Method, keys: Sequence[int] | Sequence[str]) -> list[Json | str]:
        if not self._files:
            self.available()
        for key in keys:
            if (key, str(method)) not in self._files:
                raise MethodMissingError(f"there is no {key}.{method}.json" if isinstance(key, int) else "")
        return [_read(self._files[key, str(method)]) for key in keys]

    def require(self, reply: str) -> None:
        if later := [key for key, method in self._files if method == _WHOLE_BLOCK.name and key]:
            self.page([int(min(later))], [BLOCK, reply])

    def time_of(self, number: int) -> int:
        if isinstance(stamp := stamp_of(*self.ask(_WHOLE_BLOCK, [number])), str):
            raise SourceError(f"{self.name}: block {number}: {stamp}")
        return stamp.time


def _read(path: Path) -> bytes | str:
    try:
        with zstandard.open(path) if path.suffix == ".zst" else path.open("rb") as file:
            content = file.read(_LARGEST_BYTES + 1)
        if len(content) > _LARGEST_BYTES:
            raise SourceError(f"{path}: holds more than the limit of {_LARGEST_BYTES >> 20} MiB")
        result = bytes(msgspec.json.decode(content.decode("utf-8-sig"), type=msgspec.Raw))
    except OSError as error:
        raise SourceError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SourceError(f"{path} is not UTF-8 text, which JSON requires. Save it as UTF-8") from None
    except (zstandard.ZstdError, ValueError, RecursionError) as error:
        raise SourceError(f"{path}: damaged or cut off: {error}") from None
    if re.match(rb'{\s*"(jsonrpc|id|result|error)"', result):
        raise SourceError(f"{path}: holds a whole reply, and a recording is only its `result`")
    return f"{path.name} holds null" if result == b"null" else result
