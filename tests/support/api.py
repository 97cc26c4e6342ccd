"""A client of `sidx serve`."""

import io
import json
from contextlib import contextmanager

import httpx


class Api(httpx.Client):
    def page(self, table, **parameters):
        reply = self.get(f"/tables/{table}", params={name.replace("__", "."): v for name, v in parameters.items()})
        assert reply.status_code == 200, reply.text
        return reply.json()

    def pages(self, table, **parameters):
        yield (page := self.page(table, **parameters))
        while page["next"]:
            yield (page := self.page(table, **parameters | {"after": page["next"]}))

    def rows(self, table, **parameters):
        return [row for page in self.pages(table, **parameters) for row in page["rows"]]

    def refusal(self, path, **options):
        reply = self.get(path, **options)
        return reply.status_code, reply.json()["code"], reply.json()["error"]

    def tables(self):
        return {table["name"]: table for table in self.get("/tables").json()["tables"]}


def client_of(url):
    # Loopback needs no certificates, and reading them takes longer than most tests.
    return Api(base_url=url, timeout=120, trust_env=False, verify=False)


@contextmanager
def served(indexer):
    with indexer.serving(0) as url, client_of(url) as client:
        yield client


def jsonl(indexer, sql):
    """The rows in that format, with 64-bit integers as strings."""
    (result := indexer.query(sql)).write(text := io.BytesIO(), "jsonl")
    wide = {name for name, kind in result.columns.items() if "Int64" in kind}
    rows = map(json.loads, text.getvalue().splitlines())
    return [{name: _quoted(value) if name in wide else value for name, value in row.items()} for row in rows]


def _quoted(value):
    return list(map(_quoted, value)) if isinstance(value, list) else str(value) if isinstance(value, int) else value


def unordered(rows):
    return sorted(map(json.dumps, rows))
