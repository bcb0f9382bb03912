"""Ray Data, and conversions on a cluster."""

import gzip
import importlib.util
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from messages import as_row, compile_text
from ray_cluster import two_nodes
from records import example, frame, numbered, parse, unframe, write
from test_resume import tree

import shardframe as sf

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="Ray is not installed")


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as nodes:
        yield nodes


@pytest.fixture
def ray(cluster):
    import ray

    import shardframe.ray  # noqa: F401

    ray.data.DataContext.get_current().execution_options.preserve_order = True
    return ray


def table(dataset):
    return pa.concat_tables(dataset.iter_batches(batch_format="pyarrow", batch_size=None))


def test_one_schema_for_shards_that_differ(ray, tmp_path):
    write(tmp_path / "k=1/a", [example(n=0, tags="x"), example(n=1, image=b"\xff")])
    write(tmp_path / "k=2/a", [])
    write(tmp_path / "k=3/a", [example(n=2, tags=["y", "z"])])
    dataset = sf.ray.read_tfrecord(tmp_path, row_index_name="row")
    assert dataset.schema().names == ["row", "image", "n", "tags", "k"]
    assert table(dataset).to_pydict() == {
        "row": [0, 1, 2],
        "image": [None, b"\xff", None],
        "n": [0, 1, 2],
        "tags": [["x"], None, ["y", "z"]],
        "k": [1, 1, 3],
    }
    assert dataset.select_columns(["k", "n"]).take(2) == [{"k": 1, "n": 0}, {"k": 1, "n": 1}]
    assert sf.ray.read_tfrecord(tmp_path, columns=["n"]).sort("n", descending=True).take(1) == [{"n": 2}]
    assert dataset.count() == 3


def test_size_estimates_and_projection(ray, tmp_path):
    sizes = [write(tmp_path / f"a{n}", [example(n=n, wide=bytes(999))]).stat().st_size for n in range(4)]
    source = sf.ray.Datasource(tmp_path).apply_projection({"n": "n"})
    assert source.estimate_inmemory_data_size() == sum(sizes)
    tasks = source.get_read_tasks(2)
    assert [task.metadata.size_bytes for task in tasks] == [sum(sizes[:2]), sum(sizes[2:])]
    assert pa.concat_tables(tasks[1]()).to_pydict() == {"n": [2, 3]}


def test_arrays(ray, tmp_path):
    matrix = np.arange(12.0).reshape(4, 3)
    np.save(tmp_path / "a.npy", matrix)
    np.savez(tmp_path / "a.npz", x=matrix, y=list("abcd"))
    assert table(sf.ray.read_npy(tmp_path / "a.npy"))["data"].to_pylist() == matrix.tolist()
    assert table(sf.ray.read_npz(tmp_path / "a.npz", members="y")).to_pydict() == {"y": list("abcd")}


def test_a_write_whose_task_dies_after_its_file_is_written(ray, tmp_path):
    mark = str(tmp_path / "died")

    class Dying(sf.ray.TFRecordDatasink):
        def write(self, blocks, ctx):
            shard = super().write(blocks, ctx)
            if ctx.task_idx == 1 and not os.path.exists(mark):
                open(mark, "w").close()
                os._exit(1)
            return shard

    write(tmp_path / "out/a-00000-of-00001.gz", numbered(0, 1))
    ray.data.range(30, override_num_blocks=3).write_datasink(Dying(tmp_path / "out/a@*.gz"))
    sidecar, *shards = sorted((tmp_path / "out").iterdir())
    assert os.path.exists(mark) and sidecar.name == "_a.schema.json"
    assert [shard.name for shard in shards] == [f"a-0000{n}-of-00003.gz" for n in range(3)]
    records = [record for shard in shards for record in unframe(gzip.decompress(shard.read_bytes()))]
    assert [parse(record)[0] for record in records] == [{"id": [n]} for n in range(30)]


def test_types_come_back_and_blocks_must_agree(ray, tmp_path):
    data = pl.DataFrame({"b": [True, None, False], "a": [["x"], [], None]})
    assert len(sf.ray.write_tfrecord(ray.data.from_arrow(data.to_arrow()), tmp_path / "a@4").files) == 4
    assert sf.read(tmp_path).equals(data)
    before = tree(tmp_path)
    with pytest.raises(sf.SchemaError, match="differ"):
        sf.ray.write_tfrecord(ray.data.from_arrow([pa.table({"x": [1]}), pa.table({"x": [0.5]})]), tmp_path / "a")
    assert tree(tmp_path) == before
    with pytest.warns(sf.ShardframeWarning, match="rounded"):
        sf.ray.write_tfrecord(ray.data.from_arrow(pa.table({"x": [0.1]})), tmp_path / "a", float64="warn")
    assert sf.read(tmp_path).schema["x"] == pl.Float32
    sf.ray.write_tfrecord(ray.data.range_tensor(2, shape=(2, 2)), tmp_path / "a")
    assert sf.read(tmp_path)["data"].to_list() == [[0] * 4, [1] * 4]


def test_a_conversion_widens_and_gives_the_local_files(ray, tmp_path):
    for shard in range(5):
        write(tmp_path / f"in/a{shard}", numbered(0, 9) + [example(n=1, late=0.5)] * (shard == 3))
    sf.convert(tmp_path / "in", f"{tmp_path}/local/", infer_schema_length=5)
    command = [sys.executable, "-m", "shardframe", "convert", "in", "out/", "--infer-schema-length=5", "--engine=ray"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert tree(tmp_path / "out") == tree(tmp_path / "local")


def test_an_error_of_a_task_keeps_its_class(ray, tmp_path):
    (tmp_path / "a").write_bytes(frame(numbered(0, 9))[:-1])
    with pytest.raises(sf.CorruptDataError, match="record 8"):
        sf.convert(tmp_path / "a", f"{tmp_path}/out/", engine="ray", infer_schema_length=2)


def test_a_store(ray, s3, url):
    written = sf.ray.write_tfrecord(ray.data.range(10, override_num_blocks=2), f"{url}/in/", storage_options=s3.options)
    assert s3.names(f"{url}/in") == ["_part.schema.json", "part-00000-of-00002", "part-00001-of-00002"]
    assert sf.ray.read_tfrecord(written.files, storage_options=s3.options).sum("id") == 45
    assert sf.convert(f"{url}/in", f"{url}/out/", engine="ray", storage_options=s3.options).rows == 10
    assert len(s3.names(f"{url}/out")) == 2


def test_a_conversion_outlives_a_killed_worker(ray, tmp_path):
    pid_of_worker = ray.remote(lambda: time.sleep(1) or os.getpid())
    for shard in range(8):
        path = tmp_path / f"in/a{shard}"
        write(path, []).write_bytes(frame(numbered(100 * shard, 100 * shard + 100)) * 2000)
    workers = set(ray.get([pid_of_worker.remote() for _ in range(2)]))

    def writing():
        """One of our workers that has a temporary output open."""
        import psutil

        for pid in workers:
            if any(file.path.startswith(f"{tmp_path}/out/.shardframe-") for file in psutil.Process(pid).open_files()):
                return pid
        return None

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(sf.convert, tmp_path / "in", f"{tmp_path}/out/", engine="ray")
        while not (victim := writing()):
            assert not job.done()
        os.kill(victim, 9)
        assert job.result().rows == 1_600_000
    assert pl.read_parquet(tmp_path / "out")["n"].value_counts().sort("n").rows() == [(n, 2000) for n in range(800)]
    assert len(os.listdir(tmp_path / "out")) == 8


def test_messages_and_array_record(ray, tmp_path):
    cls = compile_text(
        tmp_path, "message M { enum E { A = 0; B = 1; } repeated E kinds = 1; optional int32 n = 2; }", "M"
    )
    messages = [cls(kinds=[n % 2], n=n) for n in range(6)]
    write(tmp_path / "in/a", [message.SerializeToString() for message in messages])
    named = {"message": "M", "descriptor": tmp_path / "m.proto"}
    sf.convert(tmp_path / "in", f"{tmp_path}/middle/", to="array_record", engine="ray", columns=["n", "kinds"], **named)
    dataset = ray.data.read_datasource(sf.ray.Datasource(tmp_path / "middle", **named))
    sink = sf.ray.TFRecordDatasink(tmp_path / "out@1", **named)
    (tmp_path / "m.proto").unlink()
    assert table(dataset).to_pylist() == list(map(as_row, messages))
    dataset.repartition(1).write_datasink(sink)
    assert list(map(cls.FromString, unframe((tmp_path / "out-00000-of-00001").read_bytes()))) == messages


def test_resources_go_to_ray(ray, tmp_path):
    write(tmp_path / "a", numbered(0, 3))
    assert sf.ray.read_tfrecord(tmp_path, num_cpus=0.5, memory=2**20).count() == 3


def test_tasks_share_a_large_file(ray, tmp_path):
    write(tmp_path / "a", [example(n=n, blob=bytes(200_000)) for n in range(400)])
    source = sf.ray.Datasource(tmp_path / "a", columns=["n"])
    parts = [pa.concat_tables(task())["n"].to_pylist() for task in source.get_read_tasks(4)]
    assert len(parts) > 1 and [n for part in parts for n in part] == [*range(400)]


def test_an_empty_projection_adds_no_column(ray, tmp_path):
    write(tmp_path / "a", numbered(0, 3))
    dataset = sf.ray.read_tfrecord(tmp_path).select_columns([])
    assert dataset.count() == 3
    assert "n" not in dataset.materialize().schema().names


def test_a_credential_provider_goes_to_the_workers(ray, s3, url):
    keys = {name: value for name, value in s3.options.items() if "key" in name}
    place = {name: value for name, value in s3.options.items() if name not in keys}
    options = {"storage_options": place, "credential_provider": lambda: (keys, None)}
    s3.put(f"{url}/in/a", frame(numbered(0, 3)))
    assert sf.ray.write_tfrecord(sf.ray.read_tfrecord(f"{url}/in", **options), f"{url}/out/a@2", **options).rows == 3
    assert sf.convert(f"{url}/out", f"{url}/pq/", engine="ray", **options).rows == 3
