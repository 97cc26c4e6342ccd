"""Says which of a plugin's tables or views the database refused, since the author never wrote the whole statement."""

import re

from sidx.database import Database
from sidx.database.engine import Settings
from sidx.errors import DatabaseError, DatabaseUnavailableError

_QUOTED_STATEMENT = re.compile(r"\s+[Ii]n scope .*?(?= \([A-Z_]+\)|\Z)", re.DOTALL)


def run_for(db: Database, subject: str, statement: str, settings: Settings | None = None) -> None:
    try:
        db.command(statement, settings)
    except DatabaseUnavailableError:
        raise
    except DatabaseError as error:
        raise DatabaseError(f"cannot {subject}: {_QUOTED_STATEMENT.sub('', str(error))}", error.code) from None
