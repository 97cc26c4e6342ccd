"""Keeps a copy of one table in SQLite: python mirror.py http://127.0.0.1:8080 blend_actions app.sqlite

Stop it at any moment. Each event and its cursor are stored in one transaction, so the next run goes on from there.
"""

import json
import sqlite3
import sys
import time
from contextlib import closing
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

SCHEMA = """
CREATE TABLE IF NOT EXISTS rows (ledger INTEGER, row TEXT);
CREATE INDEX IF NOT EXISTS rows_by_ledger ON rows (ledger);
CREATE TABLE IF NOT EXISTS progress (cursor TEXT, complete_through INTEGER);
"""


def events(url, cursor):
    with urlopen(Request(url, headers={"Last-Event-ID": cursor}), timeout=60) as reply:
        fields = {}
        for line in reply:
            name, _, value = line.decode(errors="replace").rstrip("\n").partition(": ")
            fields[name] = value
            if line == b"\n" and "data" in fields:  # An event that was cut short has no blank line.
                yield fields["event"], fields.get("id"), json.loads(fields.pop("data"))


def apply(db, kind, cursor, data):
    with db:
        if kind == "retract":
            db.execute("DELETE FROM rows WHERE ledger BETWEEN :first AND :last", data)
        else:
            rows = [(row[data["ledger_column"]], json.dumps(row)) for row in data["rows"]]
            db.executemany("INSERT INTO rows VALUES (?, ?)", rows)
        db.execute("DELETE FROM progress")
        db.execute("INSERT INTO progress VALUES (?, ?)", (cursor, data["complete_through"]))


def main(server, table, path):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(SCHEMA)
        while True:
            [cursor] = db.execute("SELECT cursor FROM progress").fetchone() or [""]
            try:
                for kind, event_id, data in events(f"{server}/stream?tables={table}", cursor):
                    if kind != "failure":  # The stream then ends, and the next request gives the cause.
                        apply(db, kind, event_id, data)
            except HTTPError as error:
                if error.code < 500:
                    sys.exit(error.read().decode())  # To start again, delete the file.
            except (OSError, HTTPException) as error:
                print(f"connecting again: {error}", file=sys.stderr)
            time.sleep(1)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
