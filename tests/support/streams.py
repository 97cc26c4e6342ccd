"""A client of the stream, with its copy of the tables."""

import json
from collections import Counter, defaultdict
from dataclasses import asdict
from itertools import islice

from sidx.errors import SidxError
from tests.support.api import jsonl, unordered


def events_in(lines):
    """Each as its data, with its `kind` and `cursor`."""
    fields = {}
    for line in lines:
        name, _, value = line.partition(": ")
        fields[name] = value
        if not line and "data" in fields:
            yield json.loads(fields.pop("data")) | {"kind": fields["event"], "cursor": fields.get("id")}


def by_http(api, tables, cursor=None, first=None, wait=False):
    parameters = {"tables": ",".join(tables), "wait": wait} | ({} if first is None else {"from": first})
    with api.stream("GET", "/stream", params=parameters, headers={"Last-Event-ID": cursor or ""}) as reply:
        if reply.status_code != 200:
            raise SidxError(*json.loads(reply.read()).values())
        # Only a line feed ends a line. httpx would also end one at U+2028.
        for event in events_in(_lines(reply.iter_bytes())):
            if event["kind"] == "failure":
                raise SidxError(event["error"], event["code"])
            yield event


def _lines(chunks):
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from (line.decode() for line in lines)


def in_python(indexer, tables, cursor=None, first=None):
    return (asdict(each) | {"rows": each.rows} for each in indexer.changes(tables, cursor, first=first, wait=False))


class Replica:
    def __init__(self, *tables, first=None):
        self.tables, self.first, self.counts = tables, first, Counter()
        self.start_again()

    def start_again(self):
        self.cursor, self.rows, self.whole, self.columns = None, defaultdict(list), {}, {}

    def apply(self, event):
        table, column = event["table"], event["ledger_column"]
        if event["kind"] == "retract":
            self.rows[table] = [row for row in self.rows[table] if not event["first"] <= row[column] <= event["last"]]
        else:
            assert all(event["first"] <= row[column] <= event["last"] for row in event["rows"])
            self.rows[table] += event["rows"]
        self.cursor, self.columns[table] = event["cursor"], column
        self.whole[table] = event["complete_from"], event["complete_through"]
        self.counts[event["kind"]] += 1
        assert all(len(each) < 1000 for each in self.cursor.split("."))
        return event

    def take(self, source, most=None):
        """Connect, to a server's client or to an indexer, and apply so many events."""
        connect = in_python if hasattr(source, "changes") else by_http
        events = connect(source, self.tables, self.cursor, self.first)
        taken = [self.apply(event) for event in islice(events, most)]
        events.close()
        return taken

    def held(self, table, ledgers=None):
        return unordered(row for row in self.rows[table] if ledgers is None or row[self.columns[table]] in ledgers)


def rows_of(indexer, table, where="1"):
    return unordered(jsonl(indexer, f"SELECT * FROM {table.replace('dex_trades', 'dex_trades_plain')} WHERE {where}"))
