"""Tells an export, in a folder or a bucket, from the other kinds of SOURCE."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sidx.errors import SourceError
from sidx.exports import MANIFEST, Fetch
from sidx.sources.base import Source, SourceOptions
from sidx.sources.opening import bucket_at, is_path

_LARGEST_MANIFEST = 1 << 30


def open_export(text: str, network: str, options: SourceOptions) -> Sequence[Source]:
    place = text.removesuffix(MANIFEST) or "."
    fetch: Fetch
    if bucket := bucket_at(place, options):
        from sidx.sources.retrying import Requester
        from sidx.sources.s3_bucket import DeniedError

        name, requester = bucket.name, Requester(bucket.name, options)
        fetch = lambda path, limit: requester.call(partial(bucket.get, path, limit))  # noqa: E731
        try:
            manifest = fetch(MANIFEST, _LARGEST_MANIFEST)
        except DeniedError:
            # A bucket that cannot be listed answers so for any key that it lacks.
            if place != text:
                raise
            return []
    elif is_path(text) and (Path(place).expanduser() / MANIFEST).is_file():
        name, fetch = str(Path(place)), partial(_read_file, Path(place).expanduser())
        manifest = fetch(MANIFEST, _LARGEST_MANIFEST)
    else:
        return []
    if manifest is None:
        return []
    from sidx.exports.reading import sources_of

    return sources_of(name, manifest, fetch, network)


def _read_file(folder: Path, path: str, limit: int) -> bytes | None:
    try:
        return (folder / path).read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise SourceError(f"{folder / path}: {error.strerror}") from None
