"""The plainest way to do part of each job. Run as `baselines.py NAME ARGUMENT...`."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def zstd_alone(lake):
    import zstandard

    with ThreadPoolExecutor(2) as pool:
        print(sum(pool.map(lambda path: len(zstandard.decompress(path.read_bytes())), Path(lake).rglob("*.zst"))))


def stellar_sdk(*paths):
    import zstandard
    from stellar_sdk.xdr import LedgerCloseMetaBatch

    for path in paths:
        LedgerCloseMetaBatch.from_xdr_bytes(zstandard.decompress(Path(path).read_bytes()))


def boto3_reads(bucket):
    import boto3
    from botocore.config import Config

    client = boto3.client("s3", config=Config(max_pool_connections=16))
    keys = client.get_paginator("list_objects_v2").paginate(Bucket=bucket).search("Contents[].Key")
    with ThreadPoolExecutor(16) as pool:
        print(sum(pool.map(lambda key: len(client.get_object(Bucket=bucket, Key=key)["Body"].read()), keys)))


def json_loads(path):
    with Path(path).open() as file:
        print(sum(len(json.loads(line)) for line in file))


def copy_events(location):
    from sidx.chains.choosing import open_store

    with open_store(location, None) as db:
        db.command("CREATE TABLE copied AS _soroban_events")
        db.command("INSERT INTO copied SELECT * FROM _soroban_events")


def plain_copy(location, *tables):
    from sidx.chains.choosing import open_store

    with open_store(location, None) as db:
        for table in tables:
            db.command(f"CREATE TABLE copy{table} AS {table}")
            db.command(f"INSERT INTO copy{table} SELECT * FROM {table}", {"max_insert_threads": 2})


def engine_export(location, sql, engine_format, path):
    from sidx.chains.choosing import open_store

    with open_store(location, None) as db:
        db.command(f"INSERT INTO FUNCTION file('{path}', {engine_format}) {sql}")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
