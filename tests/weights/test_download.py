"""Downloads from a server on this machine that is busy, unreliable or not trusted."""

import hashlib
import ssl

import pytest
import trustme

from object_detection import UserError
from object_detection._src.weights.download import download
from tests.support.servers import serving

CONTENT = bytes(range(250)) * 36
HASH = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        server.files["/weights"] = CONTENT
        yield server


@pytest.fixture
def get(tmp_path):
    def get(server, suffix="", advance=int):
        download(f"{server.url}/weights{suffix}", tmp_path / "file", lambda task, size: advance)
        return (tmp_path / "file").read_bytes()

    return get


def test_a_rate_limit_is_waited_out_for_as_long_as_it_asks_up_to_a_minute(server, get):
    server.refusals = [(429, {"Retry-After": 7}), (429, {"Retry-After": 86400}), (429, {})]
    assert get(server) == CONTENT
    assert server.waits == [7, 60, 4]


def test_a_busy_server_gets_longer_and_longer_waits(server, get):
    server.refusals = [(503, {})] * 9
    with pytest.raises(UserError, match="the server answered 503"):
        get(server)
    assert (len(server.requests), server.waits) == (6, [2, 4, 8, 16])


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_is_not_tried_again(status, server, get):
    server.refusals = [(status, {})]
    with pytest.raises(UserError, match=f"the server answered {status}"):
        get(server)
    assert (len(server.requests), server.waits) == (1, [])


def test_a_server_that_is_down_is_named_plainly(monkeypatch, get):
    with serving(monkeypatch) as server:
        pass
    with pytest.raises(UserError, match=r": Connection refused\. "):
        get(server)


def test_an_interrupted_download_goes_on_where_it_stopped(server, get):
    server.most_bytes = 1000
    with pytest.raises(UserError, match="the connection was lost"):
        get(server)
    server.refusals = [(503, {})] * 6
    with pytest.raises(UserError, match="503"):
        get(server)
    server.most_bytes, done = None, []
    assert get(server, advance=done.append) == CONTENT
    assert server.starts == [0, 1000, 2000, 3000, 4000]
    assert (done[0], sum(done)) == (4000, len(CONTENT))


def test_a_file_that_changed_meanwhile_is_fetched_anew(server, get):
    server.files["/weights"], server.most_bytes = bytes(9000), 1000
    with pytest.raises(UserError):
        get(server)
    server.files["/weights"], server.most_bytes = CONTENT, None
    assert get(server) == CONTENT


def test_a_download_that_was_stopped_at_its_last_byte_ends(server, get):
    def stop(amount):
        if amount:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        get(server, advance=stop)
    assert get(server) == CONTENT


def test_a_redirect_is_followed(server, get):
    server.files, server.refusals = {"/moved": CONTENT}, [(302, {"Location": "/moved"})]
    assert get(server) == CONTENT


def test_a_hash_in_the_url_is_checked(server, get, tmp_path):
    with pytest.raises(UserError, match=f"SHA-256 .* {HASH}"):
        get(server, f"#sha256={'0' * 64}")
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(UserError, match="64 hexadecimal digits"):
        get(server, "#md5=abc")
    assert get(server, f"#sha256={HASH.upper()}") == CONTENT


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_certificate_must_be_trusted(variable, monkeypatch, get, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "company.pem")
    with serving(monkeypatch, tls) as server:
        server.files["/weights"] = CONTENT
        with pytest.raises(UserError, match=r"certificate is not trusted .* SSL_CERT_FILE"):
            get(server)
        assert server.waits == []
        monkeypatch.setenv(variable, str(tmp_path / "company.pem"))
        assert get(server) == CONTENT
