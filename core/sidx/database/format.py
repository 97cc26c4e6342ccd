"""The number of the stored format. A directory shows it before the engine may touch anything."""

from sidx.errors import DatabaseError

FORMAT_VERSION = 2


def known_format(name: str, version: str) -> int:
    """The version as a number. Raises unless it is this format, or an older one."""
    if not (version.isdecimal() and 1 <= int(version) <= FORMAT_VERSION):
        raise DatabaseError(
            f"{name} is stored in format {version}, and this sidx reads format {FORMAT_VERSION}. "
            "It was left untouched: upgrade sidx to open it"
        )
    return int(version)
