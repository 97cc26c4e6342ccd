"""The files of a history archive, in a folder or behind a URL."""

import os
import shutil
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import requests
import urllib3

from sidx.errors import SourceError, SourceUnavailableError
from sidx.sources.base import SourceOptions, SourceStoppedError
from sidx.sources.opening import is_http, is_path
from sidx.sources.retrying import BusyError, Requester
from sidx.text import public_name, silence_wire_logs

PIECE_BYTES = 1 << 20
LARGEST_SMALL_FILE = 16 << 20
DOWNLOADS_AT_ONCE = 4
_POLL_SECONDS = 0.02


class Files(ABC):
    """Paths are relative to the archive's root."""

    name: str

    @abstractmethod
    def small(self, path: str) -> bytes | None:
        """None if there is no such file."""

    @abstractmethod
    def size(self, path: str) -> int | None:
        """None if there is no such file, and 0 if the size is not told."""

    @abstractmethod
    def pieces(self, path: str) -> Iterator[bytes]: ...

    @contextmanager
    def reading(self, paths: Sequence[str]) -> Iterator[None]:
        """Within this, `pieces` is asked for these files, in this order."""
        yield

    def forget(self, path: str) -> bool:
        """Delete the copy of a file that proved damaged. Tells whether an earlier run made it."""
        return False

    def clear(self) -> None:  # noqa: B027 (a folder is not copied)
        """Delete all copies."""


def open_files(text: str, downloads: Path, options: SourceOptions) -> Files:
    if is_http(text):
        return Remote(text, downloads, options)
    if not (is_path(text) and (folder := Path(text).expanduser()).is_dir()):
        shown = public_name(text if "://" in text or is_path(text) else f"http://{text}")
        raise SourceError(f"{shown}: no such folder. Name a history archive's root, as a folder or an http(s):// URL")
    return Folder(folder)


class Folder(Files):
    def __init__(self, root: Path) -> None:
        self.name, self._root = str(root), root

    def small(self, path: str) -> bytes | None:
        if self.size(path) is None:
            return None
        with (self._root / path).open("rb") as file:
            return file.read(LARGEST_SMALL_FILE)

    def size(self, path: str) -> int | None:
        return (self._root / path).stat().st_size if (self._root / path).is_file() else None

    def pieces(self, path: str) -> Iterator[bytes]:
        with (self._root / path).open("rb") as file:
            yield from iter(partial(file.read, PIECE_BYTES), b"")


class Remote(Files):
    """Large files are read while they are copied to `downloads`, so that a later run asks only for the rest."""

    def __init__(self, url: str, downloads: Path, options: SourceOptions) -> None:
        silence_wire_logs()
        self.name, self._url, self._downloads, self._options = public_name(url), url, downloads, options
        self._session, self._requester = requests.Session(), Requester(self.name, options)
        self._sizes: dict[str, int] = {}
        self._inherited = {copy.name for copy in downloads.glob("*")}
        self._fetches: dict[str, Future[None]] = {}

    def small(self, path: str) -> bytes | None:
        def get() -> bytes | None:
            with self._request("GET", path) as reply:
                return reply.raw.read(LARGEST_SMALL_FILE, path.endswith(".json")) if reply.ok else None

        return self._requester.call(get)

    def size(self, path: str) -> int | None:
        def ask() -> int | None:
            with self._request("HEAD", path) as reply:
                length = reply.headers.get("Content-Length", "")
                self._sizes[path] = int(length) if length.isdecimal() else 0
                return self._sizes[path] if reply.ok else None

        return self._requester.call(ask)

    @contextmanager
    def reading(self, paths: Sequence[str]) -> Iterator[None]:
        self._downloads.mkdir(parents=True, exist_ok=True)
        ended, writing, turns = threading.Event(), threading.Lock(), threading.Semaphore(DOWNLOADS_AT_ONCE)
        for path in dict.fromkeys(paths):
            self._copy(path).touch()
        self._fetches = {
            path: self._requester.start(partial(self._fetch, path, turns, writing, ended))
            for path in dict.fromkeys(paths)
        }
        try:
            yield
        finally:
            with writing:
                ended.set()

    def pieces(self, path: str) -> Iterator[bytes]:
        fetch = self._fetches[path]
        with self._copy(path).open("rb") as file:
            while True:
                is_whole = fetch.done()
                if piece := file.read(PIECE_BYTES):
                    yield piece
                elif is_whole:
                    return fetch.result()
                else:
                    self._requester.pause(0)
                    wait([fetch], _POLL_SECONDS)

    def forget(self, path: str) -> bool:
        (copy := self._copy(path)).unlink(missing_ok=True)
        was_inherited, self._inherited = copy.name in self._inherited, self._inherited - {copy.name}
        return was_inherited

    def clear(self) -> None:
        shutil.rmtree(self._downloads, ignore_errors=True)

    def _copy(self, path: str) -> Path:
        return self._downloads / path.rpartition("/")[2]

    def _fetch(self, path: str, turns: threading.Semaphore, writing: threading.Lock, ended: threading.Event) -> None:
        """A connection that brought something is taken up at once: only those that bring nothing count as tries."""
        with turns:
            while not ended.is_set():
                with writing:
                    if ended.is_set():
                        break
                    file = self._copy(path).open("ab", buffering=0)
                with file:
                    held = file.seek(0, os.SEEK_END)
                    try:
                        for piece in self._rest(path, held):
                            with writing:
                                if ended.is_set():
                                    raise SourceStoppedError(f"{self.name}: stopped")
                                while piece:
                                    piece = piece[file.write(piece) :]
                        return
                    except SourceUnavailableError:
                        if file.tell() == held:
                            raise

    def _rest(self, path: str, start: int) -> Iterator[bytes]:
        if 0 < self._sizes.get(path, 0) <= start:
            return
        with self._request("GET", path, {"Range": f"bytes={start}-"} if start else {}) as reply:
            if reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return
            if not reply.ok:
                raise SourceError(f"{self.name} no longer has {path}. Try another copy of the archive")
            at = start if reply.status_code == HTTPStatus.PARTIAL_CONTENT else 0
            for piece in reply.raw.stream(PIECE_BYTES // 4, decode_content=False):
                yield piece[max(start - at, 0) :]
                at += len(piece)
        if at < self._sizes.get(path, 0):
            raise SourceUnavailableError(f"{self.name}: the connection was closed in the middle of {path}")

    @contextmanager
    def _request(self, method: str, path: str, headers: dict[str, str] | None = None) -> Iterator[requests.Response]:
        """The libraries' own messages quote the URL, which may hold a key, so none is passed on."""
        timeout, headers = self._options.source_timeout, {"Accept-Encoding": "identity"} | (headers or {})
        try:
            parts = urlsplit(self._url)
            url = parts._replace(path=f"{parts.path.rstrip('/')}/{path}").geturl()
            with self._session.request(method, url, headers=headers, timeout=timeout, stream=True) as reply:
                self._check(reply.status_code, reply.headers.get("Retry-After", ""), path)
                yield reply
        except (requests.Timeout, urllib3.exceptions.TimeoutError):
            raise SourceUnavailableError(f"{self.name}: no answer within {timeout:g} s") from None
        except ValueError:
            raise SourceError(f"{self.name}: not a valid URL") from None
        except requests.exceptions.SSLError:
            raise SourceUnavailableError(f"{self.name}: the TLS connection failed") from None
        except (requests.RequestException, urllib3.exceptions.HTTPError):
            raise SourceUnavailableError(f"{self.name}: the connection failed or was dropped") from None

    def _check(self, status: int, pause: str, path: str) -> None:
        if status in (408, 429) or status >= 500:
            cause = f"{self.name}: HTTP {status}: the server is busy or down"
            raise BusyError(cause, int(pause) if pause.isdecimal() else 0)
        if status not in (200, 206, 404, 416):
            raise SourceError(
                f"{self.name}: HTTP {status} for {path}. Check the URL of the archive, and its credentials"
            )
