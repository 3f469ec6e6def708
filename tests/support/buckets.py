"""Stand-ins for S3 and Cloud Storage on loopback, with clients that look for no credentials."""

import contextlib
import http.server
import logging
import os
import socket

import fsspec

_RUNNING = {}  # The Cloud Storage stand-in that is running, by its bucket's path.


@contextlib.contextmanager
def s3(monkeypatch):
    """Yields the path of an empty bucket."""
    import s3fs
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    url = f"http://127.0.0.1:{(port := _free_port())}"
    _set(monkeypatch, AWS_ENDPOINT_URL=url, AWS_DEFAULT_REGION="us-east-1")
    _set(monkeypatch, AWS_ACCESS_KEY_ID="dummy", AWS_SECRET_ACCESS_KEY="dummy")
    _set(monkeypatch, AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull)
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": url})
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    try:
        s3fs.S3FileSystem().mkdir(name := f"bucket-{port}")
        yield f"s3://{name}"
    finally:
        server.stop()


@contextlib.contextmanager
def gs(monkeypatch):
    """Yields the path of an empty bucket."""
    from gcp_storage_emulator.server import create_server

    url = f"http://127.0.0.1:{(port := _free_port())}"
    _set(monkeypatch, STORAGE_EMULATOR_HOST=url, NO_GCE_CHECK="true")
    monkeypatch.setitem(fsspec.config.conf, "gs", {"endpoint_url": url, "token": "anon"})
    # gcsfs sends some requests in pairs and drops one, and the server would print the broken pipe.
    monkeypatch.setattr("socketserver.BaseServer.handle_error", lambda *arguments: None)
    with create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket") as server:
        monkeypatch.setitem(_RUNNING, "gs://bucket", server)
        yield "gs://bucket"


def fill(root, keys):
    """Lists objects in a stand-in's bucket without a request for each. They cannot be read."""
    bucket = root.partition("://")[2]
    if root in _RUNNING:
        objects = _RUNNING[root]._storage.objects.setdefault(bucket, {})
        objects |= {key: {"kind": "storage#object", "name": key, "size": "1"} for key in keys}
        return
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends

    for key in keys:
        s3_backends[DEFAULT_ACCOUNT_ID]["aws"].put_object(bucket, key, b"x")


def count_requests(monkeypatch):
    """Returns a list that gets the first line of every request that a stand-in receives."""
    requests = []
    real = http.server.BaseHTTPRequestHandler.parse_request

    def parse_request(self):
        requests.append(self.raw_requestline.decode())
        return real(self)

    monkeypatch.setattr(http.server.BaseHTTPRequestHandler, "parse_request", parse_request)
    return requests


def count_fetches(monkeypatch):
    """Returns a list that gets the path and length of every range that a client fetches."""
    import gcsfs.core
    import s3fs

    fetches = []

    def counting(real):
        def fetch(self, start=None, end=None):
            fetches.append((self.path, len(data := real(self, start, end))))
            return data

        return fetch

    for kind in (s3fs.S3File, gcsfs.core.GCSFile):
        monkeypatch.setattr(kind, "_fetch_range", counting(kind._fetch_range))
    return fetches


def _set(monkeypatch, **variables):
    for name, value in (variables | {"no_proxy": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
