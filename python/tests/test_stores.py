"""Object stores and web servers. What is stored is put and checked with pyarrow's client."""

import gzip
import io
import itertools
import json
import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from arrays import npy, npz
from conftest import run_python
from records import example, frame, numbered, parse, unframe
from servers import SECRET, Web, options_for

import shardframe as sf


def numbers(content):
    return [parse(record)[0]["n"][0] for record in unframe(content)]


def put_shards(s3, url, count, rows):
    def put(shard):
        s3.put(f"{url}/a-{shard:05}-of-{count:05}", frame(numbered(shard * rows, (shard + 1) * rows)))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(put, range(count)))


def blobs(count):
    rng = random.Random(0)
    return [example(n=n, blob=rng.randbytes(100_000)) for n in range(count)]


def flaky(seed):
    rng = random.Random(seed)
    return lambda request: rng.choice([503, "drop", "cut"]) if rng.random() < 0.15 else None


def test_over_a_thousand_shards_go_to_parquet_and_back_through_faults(s3, url, proxy):
    put_shards(s3, f"{url}/in", 1010, 2)
    proxy.fault = flaky(0)
    assert sf.convert(f"{url}/in", f"{url}/pq/", storage_options=proxy.options).rows == 2020
    assert pq.read_table(f"{url[5:]}/pq", filesystem=s3.fs)["n"].to_pylist() == [*range(2020)]
    sf.convert(f"{url}/pq/*.parquet", f"{url}/back/a@3", storage_options=proxy.options)
    names = s3.names(f"{url}/back")
    assert names == ["_a.schema.json", *(f"a-0000{shard}-of-00003" for shard in range(3))]
    assert [n for name in names[1:] for n in numbers(s3.get(f"{url}/back/{name}"))] == [*range(2020)]
    assert {fault for *_, fault in proxy.requests} == {None, 503, "drop", "cut"}
    assert any("continuation-token" in path for _, path, _ in proxy.requests)


def test_large_objects_survive_faults(s3, url, proxy):
    content = frame(blobs(200))
    s3.put(f"{url}/in", content)
    faults = itertools.cycle([None, "cut", 503, None, "drop"])
    proxy.fault = lambda request: next(faults)
    sf.convert(f"{url}/in", f"{url}/out.tfrecord", storage_options=proxy.options)
    assert s3.get(f"{url}/out.tfrecord") == content
    assert any("partNumber=3" in path for _, path, _ in proxy.requests)


@pytest.mark.parametrize("source", ["", "/", "/*/a-*", "/**/a-*", "/k=1/a@3", "/k=1/a@*", "/k=1"])
def test_sources(s3, url, source):
    put_shards(s3, f"{url}/k=1", 3, 2)
    s3.put(f"{url}/_SUCCESS", b"")
    s3.put(f"{url}/k=1/notes.txt", b"notes")
    found = sf.scan(url + source, storage_options=s3.options, include_file_paths="path").collect()
    assert found["n"].to_list() == [*range(6)]
    assert found["path"][0] == f"{url}/k=1/a-00000-of-00003"
    assert ("k" in found.columns) == (source in ("", "/"))


def test_what_is_missing_or_forbidden(s3, url):
    s3.put(f"{url}/a-00000-of-00002", frame(numbered(0, 1)))
    for source, message in [("/a@2", "a-00001-of-00002"), ("/b", "/b"), ("/b*", "no files match")]:
        with pytest.raises(FileNotFoundError, match=message):
            sf.read(url + source, storage_options=s3.options)
    for source in [url, f"{url}/"]:
        with pytest.raises(PermissionError, match="credentials"):
            sf.read(source, storage_options=options_for(s3.port, aws_secret_access_key="wrong"))
    with pytest.raises(ValueError, match="aws_regoin"):
        sf.read(url, storage_options=options_for(s3.port, aws_regoin="x"))
    with pytest.raises(ValueError, match="append"):
        sf.write_npy(pl.DataFrame({"n": [1]}), f"{url}/a.npy", append=True, storage_options=s3.options)
    with pytest.raises(FileExistsError):
        sf.convert(frame(numbered(0, 1)), f"{url}/a@2", storage_options=s3.options)
    for dest in [url, url.replace("s3", "s3a", 1)]:
        with pytest.raises(ValueError, match="replace an input"):
            sf.convert(f"{url}/a-*", f"{dest}/a@2", overwrite=True, storage_options=s3.options)


def test_anonymous_access_and_the_environment(s3):
    s3.put("s3://public/a.npy", npy(np.arange(3)))
    options = {"aws_endpoint_url": s3.options["aws_endpoint_url"], "aws_skip_signature": True}
    assert sf.read("s3://public/a.npy", storage_options=options)["data"].to_list() == [0, 1, 2]
    variables = {name.upper(): value for name, value in s3.options.items() if name.startswith("aws")}
    command = [sys.executable, "-m", "shardframe", "convert", "s3://public/a.npy", "s3://private/environment.npz"]
    subprocess.run(command, env=os.environ | variables, check=True)
    assert np.load(io.BytesIO(s3.get("s3://private/environment.npz")))["data"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.parquet", "a.arrow", "a.pkl", "a.tfrecord.gz", "a b#%41?.npy"])
def test_objects_are_written_as_files_are(s3, url, tmp_path, name):
    data = pl.DataFrame({"n": [1, 2], "text": ["a", "b"]})
    sf.write(data, tmp_path / name)
    assert sf.write(data, f"{url}/{name}", storage_options=s3.options).files == [f"{url}/{name}"]
    assert s3.get(f"{url}/{name}") == (tmp_path / name).read_bytes()
    assert sf.read(f"{url}/{name}", storage_options=s3.options).rows() == data.rows()
    assert not sf.verify(url, storage_options=s3.options).faults


def test_sidecars_and_indexes(s3, url):
    data = pl.select(n=pl.int_range(40).cast(pl.UInt8))
    sf.write_tfrecord(data, f"{url}/a@3", storage_options=s3.options)
    sf.write_tfrecord(data, f"{url}/a", max_rows_per_file=2, storage_options=s3.options)
    assert len(s3.names(url)) == 21
    assert sf.read(url, storage_options=s3.options).schema == data.schema
    sf.index(url, storage_options=s3.options)
    assert s3.get(f"{url}/a-00001-of-00020.idx").startswith(b"0 ")
    assert sf.take(url, [39, 3], storage_options=s3.options)["n"].to_list() == [39, 3]
    s3.put(f"{url}/a-00000-of-00020", frame(numbered(5, 7)))
    with pytest.warns(sf.ShardframeWarning, match="does not describe"):
        assert sf.read(url, storage_options=s3.options).schema["n"] == pl.Int64


def test_a_head_and_one_member_fetch_little(s3, url, proxy):
    rng = np.random.default_rng(0)
    s3.put(f"{url}/a.npz", npz(large=rng.random(2**21), small=np.arange(9), later=rng.random(2**21)))
    s3.put(f"{url}/a.npy", npy(rng.random(2**22)))
    s3.put(f"{url}/a.tfrecord", frame(numbered(0, 1000)) * 1000)
    assert sf.read_npz(f"{url}/a.npz", members="small", storage_options=proxy.options).height == 9
    for name in ["a.npy", "a.tfrecord"]:
        assert sf.scan(f"{url}/{name}", storage_options=proxy.options).head(5).collect().height == 5
    assert proxy.sent < 2 * 2**20


def test_an_object_that_is_replaced_during_a_read(s3, url, proxy):
    s3.put(f"{url}/a.npy", npy(np.zeros(2**21)))
    scan = sf.open_batches(f"{url}/a.npy", storage_options=proxy.options, n_threads=1)

    def fault(request):
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        if any(fault for *_, fault in proxy.requests):
            s3.put(f"{url}/a.npy", npy(np.ones(2**21)))
        return "cut" if last - first > 2**20 else None

    proxy.fault = fault
    with pytest.raises(OSError):
        for batch in scan:
            assert batch["data"].sum() == 0
    with pytest.raises(OSError, match="changed"):
        list(scan)


@pytest.mark.parametrize("name", ["a.tfrecord", "a@2"])
def test_a_failed_upload_is_aborted_and_harms_nothing(s3, url, proxy, name):
    sf.write_tfrecord(pl.DataFrame({"n": [1, 2]}), f"{url}/{name}", storage_options=s3.options)
    before = {name: s3.get(f"{url}/{name}") for name in s3.names(url)}
    proxy.fault = lambda request: 403 if "partNumber=2" in request.path else None
    with pytest.raises(PermissionError):
        sf.convert(frame(blobs(200)), f"{url}/{name}", overwrite=True, storage_options=proxy.options)
    begun = [path for method, path, _ in proxy.requests if method == "POST"]
    assert len(begun) == sum(method == "DELETE" and "uploadId" in path for method, path, _ in proxy.requests) > 0
    assert {name: s3.get(f"{url}/{name}") for name in s3.names(url)} == before


def test_an_upload_whose_last_answer_is_lost(s3, url, proxy):
    proxy.fault = lambda request: "lose" if request.command == "POST" and "uploadId" in request.path else None
    sf.convert(frame(blobs(100)), f"{url}/a.tfrecord", storage_options=proxy.options | {"max_retries": 1})
    assert s3.get(f"{url}/a.tfrecord") == frame(blobs(100))


def test_secrets_stay_out_of_errors_plans_and_reprs(s3, url, proxy):
    put_shards(s3, url, 1, 3)
    scan, batches = sf.scan(url, storage_options=proxy.options), sf.open_batches(url, storage_options=proxy.options)
    shown = [scan.explain(), repr(batches), repr(sf.inspect(url, storage_options=s3.options))]
    shown += [str(pickle.dumps(each)) for each in [scan, batches]]
    assert pickle.loads(pickle.dumps(scan)).collect().height == 3
    code = "import pickle, sys; list(pickle.loads(bytes.fromhex(sys.argv[1])))"
    assert "has no secrets" in run_python(code, pickle.dumps(batches).hex(), env={}).stderr
    proxy.fault = lambda request: 500
    port = proxy.server_port
    links = [f"s3://key:{SECRET}/{SECRET}@private/a", f"s3://private/a?X-Amz-Signature={SECRET}"]
    for source in [url, *links, f"HTTP://me:{SECRET}@127.0.0.1:{port}/a?key={SECRET}"]:
        with pytest.raises((OSError, ValueError)) as error:
            sf.read(source, storage_options=proxy.options | {"max_retries": 0})
        shown.append(str(error.value))
    assert SECRET not in json.dumps(shown)


@pytest.mark.posix
def test_a_forked_process_reads_a_store_again(s3, url):
    put_shards(s3, url, 2, 3)
    code = """
        import json, os, sys, shardframe as sf
        batches = sf.open_batches(sys.argv[1], storage_options=json.loads(sys.argv[2]))
        list(batches)
        if os.fork() == 0:
            print(sum(batch.height for batch in batches), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(code, url, json.dumps(s3.options)).stdout == "6\n"


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_web_server(has_ranges):
    files = {f"/a-0000{shard}-of-00002": frame(numbered(shard, shard + 1)) for shard in range(2)}
    files |= {"/b%20c.gz": gzip.compress(frame(blobs(9))), "/d.npy?signature=1": npy(np.arange(99_999))}
    with Web(files, has_ranges) as web:
        assert sf.read(f"{web.url}/a@2")["n"].to_list() == [0, 1]
        assert sf.read(f"{web.url}/b%20c.gz")["n"].to_list() == [*range(9)]
        signed = sf.read(f"{web.url}/d.npy?signature=1", include_file_paths="path")
        assert signed.row(-1) == (99_998, f"{web.url}/d.npy")
        with pytest.raises(sf.UnsupportedError, match="cannot be listed"):
            sf.read(f"{web.url}/a-*")
        with pytest.raises(sf.UnsupportedError, match="cannot be written"):
            sf.write_npy(signed, f"{web.url}/e.npy")


def test_links_that_differ_only_in_their_query():
    paths = ["/get?id=1", "/get?id=2", "/get", "/get?id=1", "/a%2Fb"]
    with Web({path: frame(numbered(n, n + 1)) for n, path in enumerate(paths)}) as web:
        assert sf.read([web.url + path for path in paths])["n"].to_list() == [3, 1, 2, 3, 4]


def test_a_store_that_hides_what_is_there(s3, url, proxy):
    data = pl.DataFrame({"n": [1, 2]})
    proxy.fault = lambda request: 403 if request.command in ("GET", "HEAD") else None
    with pytest.warns(sf.ShardframeWarning, match="may not be listed"):
        sf.write_tfrecord(data, f"{url}/a@2", storage_options=proxy.options)
    with pytest.raises(PermissionError, match="overwrite"):
        sf.convert(frame(numbered(0, 1)), f"{url}/b.npy", storage_options=proxy.options)


def test_a_store_that_fails_within_a_parquet_file_is_not_damage(s3, proxy, url):
    content = io.BytesIO()
    pl.DataFrame({"n": range(9)}).write_parquet(content)
    s3.put(f"{url}/a.parquet", content.getvalue())
    options = proxy.options | {"max_retries": 0}
    sf.read(f"{url}/a.parquet", storage_options=options)
    for good in range(sum(command == "GET" for command, *_ in proxy.requests)):
        gets = itertools.count()
        proxy.fault = lambda request, gets=gets, good=good: (
            500 if request.command == "GET" and next(gets) >= good else None
        )
        with pytest.raises(OSError, match="500"):
            sf.read(f"{url}/a.parquet", storage_options=options)


def test_a_listing_that_fails_is_not_taken_for_no_folder(s3, proxy, url):
    put_shards(s3, url, 2, 1)
    proxy.fault = lambda request: 500 if "list-type" in request.path else None
    for source in [url, f"{url}/*", f"{url}/train@2"]:
        with pytest.raises(OSError, match="500"):
            sf.read(source, storage_options=proxy.options | {"max_retries": 0})
