"""A real MinIO server on loopback."""

import os
import socket
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

PROGRAM = Path(__file__).resolve().parents[2] / ".tools" / "minio" / "bin" / "minio"
ABSENT = "MinIO is not installed: `make minio` installs it with micromamba"
ACCESS_KEY, SECRET_KEY = "dummy-access-key", "dummy-secret-key"


class Minio:
    def __init__(self, endpoint):
        import boto3
        from botocore.config import Config

        self.endpoint = endpoint
        session = boto3.Session(ACCESS_KEY, SECRET_KEY, region_name="us-east-1")
        self.client = session.client("s3", endpoint_url=endpoint, config=Config(retries={"total_max_attempts": 1}))

    @property
    def variables(self):
        """With these, boto3 uses this server and looks for credentials nowhere else."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def new_bucket(self):
        self.client.create_bucket(Bucket=(bucket := f"lake-{uuid.uuid4().hex}"))
        return bucket

    def put(self, bucket, objects):
        """Takes keys with their bytes, or with the paths of files."""

        def put_one(key):
            content = objects[key].read_bytes() if isinstance(objects[key], Path) else objects[key]
            self.client.put_object(Bucket=bucket, Key=key, Body=content)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(put_one, objects))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running_minio(folder):
    address = f"127.0.0.1:{free_port()}"
    settings = {"ROOT_USER": ACCESS_KEY, "ROOT_PASSWORD": SECRET_KEY, "BROWSER": "off", "UPDATE": "off"}
    variables = {f"MINIO_{name}": value for name, value in settings.items()} | {"HOME": str(folder)}
    command = [PROGRAM, "server", "--quiet", "--address", address, folder / "data"]
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield _once_ready(Minio(f"http://{address}"), process)
        finally:
            process.kill()


def _once_ready(server, process):
    from botocore.exceptions import BotoCoreError, ClientError

    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(BotoCoreError, ClientError):
            server.client.list_buckets()
            return server
        time.sleep(0.1)
    raise RuntimeError("MinIO did not start")


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    if not PROGRAM.exists():
        pytest.skip(ABSENT)
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def minio(minio_server, monkeypatch):
    """The server, with the AWS variables pointing at it and at nothing else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in minio_server.variables.items():
        monkeypatch.setenv(name, value)
    return minio_server
