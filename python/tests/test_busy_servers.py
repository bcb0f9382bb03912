"""Servers that throttle, redirect, or answer in the rarer ways that HTTP allows. All are mocks on 127.0.0.1."""

import email.utils
import io
import os
import time

import numpy as np
import polars as pl
import pytest
import servers
from clouds import Hub
from conftest import run_python
from polars.testing import assert_frame_equal
from servers import SECRET, Web

import shardframe as sf

NUMBERS = np.arange(200_000)
QUICK = {"retry_init_backoff_ms": 1, "retry_max_backoff_ms": 2}


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def reads_whole(url, **options):
    return np.array_equal(sf.read(url, storage_options=options)["data"], NUMBERS)


def spoil(server, fault):
    """Lets `fault(request)` answer first, if it gives a status and headers. Returns the requests as they come."""
    answer, requests = server.answer, []

    def spoiled(request):
        requests.append(request := Seen(request))
        return request.reply(*refusal, b"") if (refusal := fault(request)) else answer(request)

    server.answer = spoiled
    return requests


class Seen:
    """A handler serves all requests of its connection, so this keeps what one of them was."""

    def __init__(self, handler):
        self.command, self.path, self.headers, self.time = handler.command, handler.path, handler.headers, time.time()
        self.reply, self.reply_in_chunks = handler.reply, handler.reply_in_chunks


@pytest.fixture(autouse=True)
def nobody_is_signed_in(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "HF_", "HUGGING", "XDG_CACHE"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture
def web():
    with Web({"/b/a.npy": npy(NUMBERS)}) as server:
        yield server


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_time_bounds_the_retries_and_not_their_count(web, status):
    requests = spoil(web, lambda _: (status, {}) if len(requests) <= 40 else None)
    assert reads_whole("s3://b/a.npy", **servers.options_for(web.server_port, **QUICK))


def test_a_given_count_of_retries_is_exact(web):
    requests = spoil(web, lambda _: (503, {}))
    with pytest.raises(OSError, match=r"after 2 retries.*503"):
        reads_whole("s3://b/a.npy", **servers.options_for(web.server_port, max_retries=2))
    assert [request.command for request in requests] == ["HEAD"] * 3


@pytest.mark.parametrize("form", ["seconds", "date", "hub"])
def test_no_request_comes_before_the_time_that_the_server_names(web, form):
    def refuse(request):
        date = email.utils.formatdate(request.time + 2, usegmt=True)
        headers = {"seconds": {"retry-after": 1}, "date": {"retry-after": date}, "hub": {"ratelimit": '"api";r=0;t=1'}}
        return (429, headers[form]) if len(requests) == 1 else None

    requests = spoil(web, refuse)
    assert reads_whole(f"{web.url}/b/a.npy", **QUICK)
    assert requests[1].time - requests[0].time >= 1


def test_a_wait_past_the_limit_is_not_begun(web):
    spoil(web, lambda _: (503, {"retry-after": 100_000}))
    with pytest.raises(OSError, match=r"100000s still to wait.*retry_timeout_ms"):
        reads_whole(f"{web.url}/b/a.npy")


def test_a_server_that_never_answered_is_given_up_soon():
    with pytest.raises(OSError, match="after 10 retries"):
        reads_whole(f"http://127.0.0.1:{servers.free_ports(1)[0]}/a.npy", **QUICK)


@pytest.mark.parametrize("name", ["NoSuchBucket", "oauth2/x", "status code: 403", "timed out"])
def test_a_name_does_not_change_the_kind_of_an_error(web, name):
    spoil(web, lambda _: (418, {}))
    with pytest.raises(OSError, match=r"418[^;]*$") as caught:
        reads_whole(f"s3://b/{name}.npy", **servers.options_for(web.server_port))
    assert caught.type is OSError and "signing in" not in str(caught.value)


@pytest.mark.parametrize(
    "link",
    [
        "b.s3.amazonaws.com",
        "b.s3.eu-west-1.amazonaws.com",
        "s3.eu-west-1.amazonaws.com/b",
        "s3-eu-west-1.amazonaws.com/b",
        "b.s3-fips.eu-west-1.amazonaws.com",
        "b.s3-accelerate.amazonaws.com",
    ],
)
def test_keys_sign_a_link_to_s3(web, link):
    # The mock is the proxy for every request. It sees the headers only without TLS, which this endpoint turns off.
    endpoint, requests = "http://s3.amazonaws.com", spoil(web, lambda _: None)
    web.files[f"{endpoint}/b/a.npy"] = npy(NUMBERS)
    options = servers.options_for(web.server_port, aws_endpoint_url=endpoint, proxy_url=web.url, max_retries=0)
    del options["aws_region"]
    assert reads_whole(f"https://{link}/a.npy", **options)
    region = "eu-west-1" if "eu" in link else "us-east-1"
    assert all(
        f"{servers.KEY}/" in it.headers["authorization"] and region in it.headers["authorization"] for it in requests
    )


def test_a_link_to_s3_is_not_read_from_another_endpoint(web):
    options = servers.options_for(web.server_port, proxy_url=web.url, proxy_excludes="127.0.0.1", max_retries=0)
    with pytest.raises((OSError, ValueError)):
        reads_whole("https://b.s3.amazonaws.com/a.npy", **options)


def test_a_link_is_tried_once_over_and_its_query_is_never_shown(web):
    requests = spoil(web, lambda _: (429, {"retry-after": "1000"}))
    with pytest.raises(OSError, match="still to wait"):
        reads_whole(f"{web.url}/b/a.npy")
    assert len(requests) == 1
    web.answer = lambda request: request.reply(418, {}, f"refused: {request.path}".encode())
    with pytest.raises(OSError, match="418") as error:
        reads_whole(f"{web.url}/b/a.npy?token=hidden")
    assert "hidden" not in str(error.value)


@pytest.mark.posix
@pytest.mark.skipif(pl.__version__.startswith("1."), reason="it waits for a source whatever happens")
def test_ctrl_c_stops_a_query_that_waits_for_a_busy_server(web, tmp_path):
    spoil(web, lambda _: (503, {}) if (tmp_path / "busy").exists() else None)
    code = """
        import contextlib, os, signal, sys, threading, shardframe as sf
        query = sf.scan(sys.argv[1], storage_options={"retry_timeout_ms": 10**7})
        open(sys.argv[2], "w").close()
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        with contextlib.suppress(KeyboardInterrupt), contextlib.suppress(KeyboardInterrupt):
            query.collect()
        os.write(1, b"stopped")
    """
    assert run_python(code, f"{web.url}/b/a.npy", tmp_path / "busy").stdout == "stopped"


ODD_HEADERS = {
    "weak tag for HEAD": lambda request, headers: {"etag": 'W/"1"' if request.command == "HEAD" else '"1"'},
    "accent in the tag": lambda request, headers: {"etag": '"caf\xe9"'},
    "asctime": lambda request, headers: {"last-modified": "Wed Dec 30 06:00:00 2026"},
    "RFC 850": lambda request, headers: {"last-modified": "Wednesday, 30-Dec-26 06:00:00 GMT"},
    "no date": lambda request, headers: {"last-modified": "0"},
    "accent in a name": lambda request, headers: {"content-disposition": 'attachment; filename="caf\xe9"'},
    "capital unit": lambda request, headers: {"content-range": headers.get("content-range", "").title()},
    "unknown length": lambda request, headers: {"content-range": headers.get("content-range", "").split("/")[0] + "/*"},
}


@pytest.mark.parametrize("kind", ODD_HEADERS)
@pytest.mark.parametrize("head_status", [None, 405])
def test_headers_that_http_allows(web, kind, head_status):
    def change(request):
        reply = request.reply
        request.reply = lambda status, headers, body: reply(status, headers | ODD_HEADERS[kind](request, headers), body)

    web.head_status = head_status
    spoil(web, change)
    assert reads_whole(f"{web.url}/b/a.npy")


def test_a_server_may_send_less_of_a_range(web):
    def shorten(request):
        if "range" in request.headers:
            first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
            request.headers.replace_header("range", f"bytes={first}-{min(last, first + 99_999)}")

    spoil(web, shorten)
    assert reads_whole(f"{web.url}/b/a.npy")


def test_a_server_without_ranges_sends_a_file_once_for_a_scan(tmp_path):
    rows = pl.DataFrame({"b": [np.random.default_rng(row).bytes(10_000) for row in range(100)]})
    sf.write_tfrecord(rows, tmp_path / "a")
    with Web({"/a": (tmp_path / "a").read_bytes()}, has_ranges=False) as server:
        requests, scan = spoil(server, lambda _: None), sf.scan(f"{server.url}/a")
        for _ in range(2):
            assert_frame_equal(scan.collect(), rows)
    assert sorted("range" in it.headers for it in requests if (it.command, it.path) == ("GET", "/a")) == [False, True]


def test_the_hub_is_asked_once_for_a_file_and_keeps_its_token():
    matrix, link = np.arange(250_000).reshape(50, -1), ["/first"]
    with Hub("datasets/u/n", "main", {"a.npy": npy(matrix)}) as hub, Web({"/first": npy(matrix)}) as cdn:
        at_cdn = spoil(cdn, lambda request: None if request.path in link else (403, {}))
        at_hub = spoil(hub, lambda it: (302, {"location": cdn.url + link[0]}) if it.path.endswith("a.npy") else None)
        data = sf.open_dataset("hf://datasets/u/n/a.npy", storage_options=hub.options)
        at_hub.clear()
        for row in range(50):
            if row == 25:
                link[0], cdn.files["/second"] = "/second", npy(matrix)
            assert np.array_equal(data[row]["data"], matrix[row])
    assert len(at_hub) <= 3 < 50 <= len(at_cdn)
    assert not any("authorization" in request.headers for request in at_cdn)


@pytest.mark.parametrize("step", ["/revision/", "/tree/"])
def test_the_api_of_the_hub_is_tried_again(step):
    with Hub("datasets/u/n", "main", {"d/a.npy": npy(NUMBERS)}) as hub:
        refusals = [429, 503] * 8
        spoil(hub, lambda request: (refusals.pop(), {}) if step in request.path and refusals else None)
        assert reads_whole("hf://datasets/u/n/d", **hub.options, **QUICK) and not refusals


@pytest.mark.parametrize("revision", ["refs/convert/parquet", "refs%2Fconvert%2Fparquet", "~parquet"])
@pytest.mark.parametrize("path", ["", "/d", "/d/*.npy", "/d/a.npy"])
def test_revisions_with_slashes(revision, path):
    with Hub("datasets/u/n", "refs%2Fconvert%2Fparquet", {"d/a.npy": npy(NUMBERS)}) as hub:
        assert reads_whole(f"hf://datasets/u/n@{revision}{path}", **hub.options)


@pytest.mark.parametrize("variable", [None, "XDG_CACHE_HOME", "HF_HOME", "HF_TOKEN_PATH"])
def test_the_token_is_found_where_huggingface_hub_saves_it(tmp_path, monkeypatch, variable):
    pytest.importorskip("huggingface_hub")
    if variable:
        monkeypatch.setenv(variable, "~/elsewhere")
    path = run_python("from huggingface_hub import constants; print(constants.HF_TOKEN_PATH)").stdout.strip()
    assert path.startswith(str(tmp_path))
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as file:
        file.write(f"{SECRET}\n")
    with Hub("datasets/u/n", "main", {"a.npy": npy(NUMBERS)}) as hub:
        assert reads_whole("hf://datasets/u/n/a.npy", endpoint=hub.url)
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        with pytest.raises(PermissionError):
            reads_whole("hf://datasets/u/n/a.npy", endpoint=hub.url)


@pytest.mark.posix
def test_a_fork_during_first_requests_leaves_no_lock_behind(web):
    code = """
        import os, signal, sys, threading, shardframe as sf
        def connect(number):
            assert len(sf.open_dataset(sys.argv[1], storage_options={"user_agent": str(number)})) == 200_000
        sf.open_dataset, __import__("numpy")
        for number in range(12):
            other = threading.Thread(target=connect, args=[number])
            other.start()
            other.join(number / 2000)
            if not (child := os.fork()):
                signal.alarm(60)
                connect(-1)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
            other.join()
    """
    result = run_python(code, f"{web.url}/b/a.npy")
    assert result.returncode == 0, result.stderr
