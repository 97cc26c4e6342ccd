"""The directory of an embedded database, checked and locked before the engine may touch it."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from sidx.database.format import FORMAT_VERSION, known_format
from sidx.database.memory import SoleWritersMemory
from sidx.errors import DatabaseError, DatabaseLockedError, DatabaseMissingError

MARKER_PREFIX = "sidx-format-"
"""The version is in the name of an empty file, which no crash can leave half written."""

_FILE_SYSTEM_ENTRIES = {"lost+found", ".DS_Store"}
_ROOM_FOR_A_DEFINITION = 1 << 20


def directory_at(location: str) -> Path:
    if not find_spec("fcntl"):
        raise DatabaseError(
            "the embedded database runs on Linux and macOS. On Windows use WSL, "
            "or a ClickHouse server with --db http://HOST:8123/NAME"
        )
    path = Path(location).expanduser().resolve()
    if "?" in str(path):
        raise DatabaseError(f"{path}: the embedded engine cannot use a path with a question mark")
    return path


def require_room(path: Path) -> None:
    """The engine looks for room before it writes rows, but would replace a table's definition with an empty file."""
    if shutil.disk_usage(path).free < _ROOM_FOR_A_DEFINITION:
        raise DatabaseError(f"{path}: the disk is full. What was committed is safe")


class DirectoryLock:
    """This process's hold on a directory. The engine runs on one at a time, for any number of connections."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._path: Path | None = None
        self._descriptor = -1
        self.holders = 0
        self.memory = SoleWritersMemory()

    @contextmanager
    def holding(self, path: Path, read_only: bool) -> Iterator[None]:
        try:
            self._acquire(path, read_only)
        except OSError as error:
            raise DatabaseError(f"cannot use {path} as a database: {error.strerror}") from None
        try:
            yield
        finally:
            self._release()

    def _acquire(self, path: Path, read_only: bool) -> None:
        with self._guard:
            if not self.holders:
                _require_no_file_size_limit(path)
                _prepare(path, read_only)
                self._path, self._descriptor = path, _lock(path)
                self.memory = SoleWritersMemory()
                _renew_marker(path)
            elif path != self._path:
                raise DatabaseError(
                    f"cannot open {path} while {self._path} is open: a process admits one embedded database at a time"
                )
            self.holders += 1

    def _release(self) -> None:
        with self._guard:
            self.holders -= 1
            if not self.holders:
                os.close(self._descriptor)


LOCK = DirectoryLock()


def _require_no_file_size_limit(path: Path) -> None:
    """Merges make files of any size, so sooner or later the limit would cut one short."""
    import resource

    if (limit := resource.getrlimit(resource.RLIMIT_FSIZE)[0]) != resource.RLIM_INFINITY:
        raise DatabaseError(
            f"cannot use {path} under a file size limit of {limit:,} bytes, which would damage it. "
            "Lift the limit with `ulimit -f unlimited`"
        )


def _prepare(path: Path, read_only: bool) -> None:
    entries = {entry.name for entry in path.iterdir()} - _FILE_SYSTEM_ENTRIES if path.exists() else set()
    versions = [name.removeprefix(MARKER_PREFIX) for name in entries if name.startswith(MARKER_PREFIX)]
    for version in versions:
        known_format(str(path), version)
    # The engine needs this link, and would blame a table.
    if versions and (link := path / "metadata" / "sidx").is_dir() and not link.is_symlink():
        raise DatabaseError(
            f"{path} was copied with its symbolic links turned into folders, as by zip or scp. "
            "Copy it again with `cp -a`, `rsync -a` or tar"
        )
    if versions:
        return
    if entries:
        raise DatabaseError(f"{path} is not a sidx database: it holds other files. Give --db a new or empty directory")
    if read_only:
        raise DatabaseMissingError(
            f"there is no database at {path}. Make one with `sidx ingest`, or name one with --db"
        )
    path.mkdir(parents=True, exist_ok=True)
    require_room(path)
    (path / f"{MARKER_PREFIX}{FORMAT_VERSION}").touch()


def _renew_marker(path: Path) -> None:
    """Before a migration starts, so that an older sidx refuses a directory that is half way through one."""
    current = path / f"{MARKER_PREFIX}{FORMAT_VERSION}"
    for older in set(path.glob(f"{MARKER_PREFIX}*")) - {current}:
        older.rename(current)


def _lock(path: Path) -> int:
    import fcntl

    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise DatabaseLockedError(
            f"{path} is locked by another process, and an embedded database admits one. "
            "Wait for it to end, or share a ClickHouse server with --db http://HOST:8123/NAME"
        ) from None
    return descriptor
