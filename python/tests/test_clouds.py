"""Each kind of store, and buckets and links as others leave them."""

import http.client
import os
import shutil
import ssl
import subprocess
import sys
import threading
import time

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
import trustme
from arrays import npy
from clouds import AZURE_KEY, Google, Hub, azurite
from records import frame, numbered, write
from servers import SECRET, Proxy, Web
from test_stores import blobs, numbers, put_shards

import shardframe as sf


@pytest.fixture(scope="module")
def azure(tmp_path_factory):
    program = shutil.which("azurite-blob") or pytest.skip("Azurite is not on the PATH")
    with azurite(program, tmp_path_factory.mktemp("azure")) as store:
        yield store


@pytest.fixture
def google(s3):
    with Google(s3) as store:
        yield store


@pytest.fixture(params=["s3://private", "gs://open", "gcs://open", "az://private"])
def cloud(request, tmp_path):
    name = {"s3": "s3", "az": "azure"}.get(request.param[:2], "google")
    return request.getfixturevalue(name), f"{request.param}/{tmp_path.name}"


def test_shards_go_to_parquet_and_back(cloud):
    store, url = cloud
    put_shards(store, f"{url}/in/day=1", 3, 2)
    assert sf.convert(f"{url}/in", f"{url}/pq/", storage_options=store.options).rows == 6
    [name, *_] = store.names(f"{url}/pq")
    assert pq.read_table(f"{url.split('://')[1]}/pq/{name}", filesystem=store.fs)["n"].to_pylist() == [0, 1]
    sf.convert(f"{url}/pq/**/*.parquet", f"{url}/back/a@2", storage_options=store.options)
    shards = [store.get(f"{url}/back/a-0000{shard}-of-00002") for shard in range(2)]
    assert [n for shard in shards for n in numbers(shard)] == [*range(6)]
    with pytest.raises(FileExistsError):
        sf.convert(f"{url}/in", f"{url}/back/a@2", storage_options=store.options)


def test_an_upload_in_parts(cloud):
    (store, url), content = cloud, frame(blobs(200))
    sf.convert(content, f"{url}/a.tfrecord", storage_options=store.options)
    assert store.get(f"{url}/a.tfrecord") == content
    assert sf.scan(url, storage_options=store.options).tail(1).collect()["n"].to_list() == [199]


def test_providers_for_google_and_azure(google, azure):
    for store, url, names in [
        (google, "gs://open/provided.npy", {"bearer_token": SECRET}),
        (azure, "az://private/provided.npy", {"account_key": AZURE_KEY}),
    ]:
        store.put(url, npy(np.arange(3)))
        found = sf.read(url, storage_options=store.place, credential_provider=lambda names=names: (names, None))
        assert found["data"].to_list() == [0, 1, 2]


def test_wrong_credentials_are_named_but_not_shown(google, azure):
    for url, options in [
        ("gs://open/a", {**google.place, "token": "wrong-token"}),
        ("az://private/a", {**azure.place, "azure_storage_account_key": "d3Jvbmcta2V5"}),
    ]:
        with pytest.raises(PermissionError, match="credentials") as error:
            sf.read(url, storage_options=options)
        assert "wrong-token" not in str(error.value) and "d3Jvbmcta2V5" not in str(error.value)


def test_one_set_of_options_serves_two_clouds(s3, google):
    s3.put("s3://private/across.tfrecord", frame(numbered(0, 2)))
    paths, options = ["s3://private/across.tfrecord", "gs://open/across.tfrecord"], s3.options | google.place
    with pytest.raises(ValueError, match='"token" could be for either store'):
        sf.convert(*paths, storage_options=options | {"token": SECRET})
    sf.convert(*paths, storage_options=options | {"google_bearer_token": SECRET})
    assert numbers(google.get("gs://open/across.tfrecord")) == [0, 1]


def test_the_hub():
    files = {f"data/train/a-0000{shard}-of-00003": frame(numbered(shard, shard + 1)) for shard in range(3)}
    files |= {"README.md": b"# A dataset", "b.npy": npy(np.arange(2))}
    with Hub("datasets/lab/logs", "refs%2Fpr%2F1", files) as hub:
        root = "hf://datasets/lab/logs@refs%2Fpr%2F1"
        for source in ["/data/train", "/data/train/a@3", "/**/a-*"]:
            assert sf.read(root + source, storage_options=hub.options)["n"].to_list() == [0, 1, 2]
        assert sf.read(f"{root}/b.npy", storage_options=hub.options)["data"].to_list() == [0, 1]
        with pytest.raises(FileNotFoundError):
            sf.read(f"{root}/c.npy", storage_options=hub.options)
        with pytest.raises(PermissionError):
            sf.read(f"{root}/data", storage_options=hub.options | {"token": "wrong"})
        with pytest.raises(sf.UnsupportedError, match="cannot be written"):
            sf.convert(f"{root}/b.npy", f"{root}/b.npz", storage_options=hub.options)


def test_a_push_to_the_hub_changes_only_later_scans():
    def version(value):
        return {f"d/{name}.npy": npy(np.full(3, value)) for name in "ab"}

    with Hub("datasets/lab/logs", "main", version(0)) as hub:
        for value, source in enumerate(["hf://datasets/lab/logs/d", "hf://datasets/lab/logs/d/a.npy"]):
            scan = sf.scan(source, storage_options=hub.options)
            hub.push(version(value + 1))
            assert set(scan.collect()["data"]) == {value}
            assert set(sf.read(source, storage_options=hub.options)["data"]) == {value + 1}


def test_file_urls(tmp_path):
    write(tmp_path / "in/a", numbered(0, 2))
    sf.convert(f"file://{tmp_path}/in", f"file://{tmp_path}/a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["n"].to_pylist() == [0, 1]
    assert sf.read(f"file://{tmp_path}/i*/a")["n"].to_list() == [0, 1]


@pytest.mark.parametrize("has_ranges", [True, False])
@pytest.mark.parametrize(("head_status", "is_chunked"), [(403, False), (405, False), (501, True), (None, True)])
def test_web_servers_without_head_or_lengths(has_ranges, head_status, is_chunked):
    with Web({"/a": frame(blobs(30))}, has_ranges, head_status, is_chunked) as web:
        assert sf.read(f"{web.url}/a")["n"].to_list() == [*range(30)]
        with pytest.raises(FileNotFoundError):
            sf.read(f"{web.url}/b")


def test_folder_markers_are_no_data_but_empty_shards_are(s3, tmp_path):
    folder = f"open/{tmp_path.name}"
    for marker in ["", "day=1/", "day=2/", "day=3_$folder$"]:
        connection = http.client.HTTPConnection("127.0.0.1", s3.port)
        connection.request("PUT", f"/{folder}/{marker}", b"")
        assert connection.getresponse().status == 200
    s3.put(f"s3://{folder}/day=1/a-00000-of-00002", frame(numbered(0, 2)))
    s3.put(f"s3://{folder}/day=1/a-00001-of-00002", b"")
    assert sf.read(f"s3://{folder}", storage_options=s3.options).rows() == [(0, 1), (1, 1)]
    assert len(sf.inspect(f"s3://{folder}", storage_options=s3.options).files) == 2


def test_a_listing_that_shows_the_marker_of_an_empty_folder(s3, url, proxy):
    s3.put(f"{url}/day=1/a", frame(numbered(0, 2)))
    s3.put(f"{url}/day=1/empty", b"")
    prefix, data = url.removeprefix("s3://private/"), s3.fs.get_file_info(f"{url[5:]}/day=1/a")
    modified = f"<LastModified>{data.mtime.isoformat()}</LastModified>"
    listed = "".join(
        f"<Contents><Key>{prefix}/{key}</Key><Size>{size}</Size>{modified}</Contents>"
        for key, size in [("", 0), ("day=1/", 0), ("day=1/a", data.size), ("day=1/empty", 0), ("day=2/", 0)]
    )
    listing = (200, {}, f"<ListBucketResult>{listed}</ListBucketResult>".encode())
    proxy.fault = lambda request: listing if "list-type" in request.path else None
    assert len(sf.inspect(f"{url}/", storage_options=proxy.options).files) == 2


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.filterwarnings("ignore:.*journal stays")
def test_a_writer_that_may_not_delete(s3, url, proxy, resume):
    put_shards(s3, f"{url}/in", 3, 2)
    proxy.fault = lambda request: 403 if request.command == "DELETE" or "?delete" in request.path else None
    sf.convert(f"{url}/in", f"{url}/out/", to="tfrecord", resume=resume, storage_options=proxy.options)
    assert sf.read(f"{url}/out", storage_options=s3.options)["n"].to_list() == [*range(6)]
    sf.convert(f"{url}/in", f"{url}/set/a@2", storage_options=proxy.options)
    assert sf.read(f"{url}/set", storage_options=s3.options)["n"].to_list() == [*range(6)]


def test_a_server_without_bulk_deletes(s3, url, proxy):
    proxy.fault = lambda request: 501 if "?delete" in request.path else None
    for count in [3, 2]:
        sf.write_tfrecord(pl.DataFrame({"n": range(6)}), f"{url}/a@{count}", storage_options=proxy.options)
    assert s3.names(url) == ["_a.schema.json", "a-00000-of-00002", "a-00001-of-00002"]


@pytest.mark.parametrize("status", [301, 400])
def test_the_region_comes_from_the_answer(s3, url, proxy, status):
    put_shards(s3, url, 2, 1)
    elsewhere = (status, {"x-amz-bucket-region": "eu-north-1"}, b"")
    proxy.fault = lambda request: None if "/eu-north-1/" in request.headers["authorization"] else elsewhere
    options = {name: value for name, value in proxy.options.items() if name != "aws_region"}
    assert sf.read(url, storage_options=options)["n"].to_list() == [0, 1]
    sf.write_npy(pl.DataFrame({"n": [1]}), f"{url}/b.npy", storage_options=options | {"max_retries": 3})
    assert "b.npy" in s3.names(url)


def test_an_object_that_google_inflates(google):
    google.fault = lambda request: (200, {"x-goog-stored-content-encoding": "gzip"}, b"inflated")
    with pytest.raises(OSError, match="Content-Encoding: gzip"):
        sf.read("gs://open/a.tfrecord", storage_options=google.options)


class SlowLink(Proxy):
    """It never rests for long, but takes four seconds over a large body."""

    def receive(self, request):
        size = int(request.headers.get("content-length", 0))
        pieces = []
        for start in range(0, size, 100_000):
            time.sleep(0.05)
            pieces.append(request.rfile.read(min(100_000, size - start)))
        return b"".join(pieces)


def test_a_slow_upload_has_no_time_limit(s3, url):
    content = frame(blobs(80))
    with SlowLink(s3) as link:
        sf.convert(
            content, f"{url}/a.tfrecord", storage_options=link.options | {"read_timeout": "3s", "max_retries": 0}
        )
    assert s3.get(f"{url}/a.tfrecord") == content


@pytest.mark.parametrize("method", ["GET", "PUT"])
def test_a_stalled_request_times_out(s3, url, proxy, method):
    s3.put(f"{url}/a", frame(blobs(3)))
    is_over = threading.Event()
    proxy.fault = lambda request: is_over.wait() and "drop" if request.command == method else None
    options = proxy.options | {"read_timeout": "500ms", "max_retries": 0}
    with pytest.raises(OSError, match=r"(?s)timed out.*read_timeout"):
        sf.convert(f"{url}/a", f"{url}/b.tfrecord", storage_options=options)
    is_over.set()


def test_tls(s3, url, tmp_path):
    s3.put(f"{url}/a", frame(numbered(0, 2)))
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    (own := trustme.CA()).issue_cert("127.0.0.1").configure_cert(tls)
    own.cert_pem.write_to_path(tmp_path / "own.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    (tmp_path / "none").mkdir()
    with Proxy(s3, tls) as proxy:
        command = [sys.executable, "-m", "shardframe", "convert", f"{url}/a", f"{url}/b.tfrecord"]
        command += [f"--storage-options={name}={value}" for name, value in (proxy.options | {"max_retries": 0}).items()]

        def convert(bundle):
            variables = {"SSL_CERT_FILE": str(tmp_path / bundle), "SSL_CERT_DIR": str(tmp_path / "none")}
            return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True).stderr

        if sys.platform == "linux":
            assert "no trusted certificates" in convert("missing.pem")
        assert "SSL_CERT_FILE" in convert("other.pem")
        convert("own.pem")
    assert numbers(s3.get(f"{url}/b.tfrecord")) == [0, 1]
