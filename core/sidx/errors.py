"""The errors that sidx expects. Each message names its cause and is fit to show to a user."""

OTHER_NETWORK = "other_network"
"""The code of a ledger or a source that is of another network than the database."""
FOREIGN_DATABASE = "foreign_database"
"""The code of a database that holds another program's tables."""


class SidxError(Exception):
    """The root of every expected error."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        """The error's kind, where a program acts on it: `OTHER_NETWORK`, or ClickHouse's name, such as `READONLY`."""


class SettingsError(SidxError):
    """An option, a variable or `sidx.toml` holds a value that cannot be used."""


class SourceError(SidxError):
    """A source is missing, damaged, or of another network."""


class SourceUnavailableError(SourceError):
    """A source did not answer, and may later."""


class DatabaseError(SidxError):
    """The database is locked or foreign, or it refused a statement."""


class DatabaseLockedError(DatabaseError):
    """Another process holds the embedded database."""


class DatabaseMissingError(DatabaseError):
    """A reader found no database where it looked."""


class DatabaseUnavailableError(DatabaseError):
    """The database did not answer, and may later."""


class PluginError(SidxError):
    """A plugin is unknown, wrongly declared, or cannot run on this lake."""


class QueryError(SidxError):
    """A query is not one that reads, or its result cannot be given in the form that was asked for."""


class BoundsError(SidxError):
    """A bound is neither a ledger nor a date, or no ledger lies within the bounds."""


class PluginPausedError(PluginError):
    """Another writer has switched the plugin's tables to another definition."""
