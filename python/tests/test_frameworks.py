"""PyTorch, torchdata and Grain as users set them up. `make test-frameworks` installs them."""

import datetime as dt
import json
import os
import socket
import subprocess
import sys
from itertools import islice
from pathlib import Path

import polars as pl
import pytest

import shardframe as sf

torch = pytest.importorskip("torch", reason="`make test-frameworks` installs it")
DataLoader, IterableDataset = torch.utils.data.DataLoader, torch.utils.data.IterableDataset
pytestmark = [pytest.mark.posix, pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")]

ROWS = 500


@pytest.fixture
def source(tmp_path):
    rows = {"n": range(ROWS), "ids": [[n] * (1 + n % 3) for n in range(ROWS)], "image": [b"\xff\0"] * ROWS}
    sf.write_tfrecord(pl.DataFrame(rows), tmp_path / "data/train@3")
    return tmp_path / "data"


@pytest.fixture
def batches(source):
    return sf.open_batches(source, batch_size=32, shuffle=True, shuffle_buffer_bytes=5000)


def steps(batches):
    return [batch["n"].tolist() for batch in batches]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_workers": 3},
        {"num_workers": 2, "persistent_workers": True},
        {"num_workers": 2, "persistent_workers": True, "multiprocessing_context": "spawn"},
    ],
    ids=str,
)
def test_any_workers_give_the_batches_of_each_epoch(batches, options):
    stream = batches.torch()
    loader = DataLoader(stream, batch_size=None, **options)
    for epoch in [0, 4, 4]:
        stream.set_epoch(epoch)
        expected = steps(batches.replace(epoch=epoch).numpy())
        assert steps(loader) == expected and len(loader) == len(expected)
    assert steps(batches.replace(checkpoint=batches.checkpoint(3)).numpy()) == expected[3:]


def test_workers_keep_the_order_of_the_files(source):
    loader = DataLoader(sf.open_batches(source, batch_size=7).torch(), batch_size=None, num_workers=2)
    assert [row for batch in steps(loader) for row in batch] == [*range(ROWS)]


def test_types(tmp_path):
    pl.DataFrame({"day": [dt.date(1970, 1, 3)], "text": ["a"], "ids": [[1]]}).write_parquet(tmp_path / "a.parquet")
    [batch] = DataLoader(sf.open_batches(tmp_path, batch_size=1).torch(pad_to=2), batch_size=None)
    assert (batch["day"].dtype, batch["day"].tolist()) == (torch.int64, [2])
    assert (batch["text"].tolist(), batch["ids"].tolist()) == (["a"], [[1, 0]])


class Plain(IterableDataset):
    def __init__(self, make):
        self.make = make

    def __iter__(self):
        return self.make(torch.utils.data.get_worker_info().id)


def test_a_dataset_of_ones_own_never_gives_a_row_twice(batches, source):
    def read(make):
        loader = DataLoader(Plain(make), batch_size=None, num_workers=2)
        return sorted(row for batch in steps(loader) for row in batch)

    started, shares, files = (
        batches.numpy(),
        [batches.replace(shard=(n, 2)) for n in range(2)],
        sorted(source.glob("t*")),
    )
    assert read(lambda worker: shares[worker].numpy()) == [*range(ROWS)]
    assert read(lambda worker: sf.open_batches(files[worker::2]).numpy()) == [*range(ROWS)]
    assert read(lambda worker: iter(shares[worker].torch())) == [*range(ROWS)]
    for make in [
        lambda _: batches.numpy(),
        lambda _: iter(batches.torch()),
        lambda _: sf.open_batches(source, shard=(0, 2)).numpy(),
        lambda worker: sf.open_batches(source, shuffle=True, seed=worker).numpy(),
    ]:
        with pytest.raises(ValueError, match=r"batches\.torch\(\)"):
            read(make)
    with pytest.raises(ValueError, match="forked"):
        read(lambda _: started)


@pytest.mark.parametrize("options", [{}, {"num_workers": 3}, {"num_workers": 2, "persistent_workers": True}], ids=str)
@pytest.mark.parametrize("done", [0, 5, 15, 16])
def test_a_stateful_loader_goes_on_where_it_was(batches, options, done):
    def make(state=None):
        stream = batches.torch()
        loader = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader(stream, None, **options)
        loader.load_state_dict(state or {})
        return stream, loader

    expected = [steps(batches.replace(epoch=epoch).numpy()) for epoch in range(3)]
    stream, loader = make()
    stream.set_epoch(1)
    assert steps(islice(loader, done)) == expected[1][:done]
    stream, loader = make(loader.state_dict())
    assert steps(islice(loader, 1)) == expected[1][done : done + 1]
    if done < 16:
        stream, loader = make(loader.state_dict())
        stream.set_epoch(1)
        assert steps(loader) == expected[1][done + 1 :]
    stream.set_epoch(2)
    assert steps(loader) == expected[2]
    stream, loader = make(loader.state_dict())
    stream.set_epoch(3)
    assert sorted(steps(loader)) == sorted(steps(batches.replace(epoch=3).numpy()))


def test_a_state_that_would_repeat_rows_is_refused(batches):
    stateful = pytest.importorskip("torchdata.stateful_dataloader").StatefulDataLoader
    stream = batches.torch()
    list(islice(DataLoader(stream, batch_size=None, num_workers=2), 3))
    with pytest.raises(ValueError, match="checkpoint"):
        stream.state_dict()
    loader = stateful(batches.replace(shard=(0, 2)).torch(), None, num_workers=2)
    list(islice(loader, 3))
    other = stateful(batches.replace(shard=(0, 3)).torch(), None, num_workers=2)
    other.load_state_dict(loader.state_dict())
    with pytest.raises(ValueError, match="same count of ranks"):
        list(other)


def test_the_state_of_a_stream_loads_under_any_workers(batches):
    stream, expected = batches.torch(), steps(batches.numpy())
    list(islice(stream, 5))
    resumed = batches.torch()
    resumed.load_state_dict(json.loads(json.dumps(stream.state_dict())))
    assert len(resumed) == 11 and steps(DataLoader(resumed, batch_size=None, num_workers=2)) == expected[5:]


@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}], ids=str)
@pytest.mark.parametrize("is_loaded", [False, True])
def test_only_the_first_pass_is_resumed_without_set_epoch(batches, options, is_loaded):
    expected, state = steps(batches.numpy()), batches.checkpoint(3)
    stream = (batches if is_loaded else batches.replace(checkpoint=state)).torch()
    if is_loaded:
        stream.load_state_dict(state)
    loader = DataLoader(stream, batch_size=None, **options)
    assert steps(islice(loader, 1)) == expected[3:4]
    for rest in [expected[3:], expected, expected]:
        assert len(loader) == len(rest) and steps(loader) == rest
        assert steps(batches.replace(checkpoint=stream.checkpoint(2)).numpy()) == rest[2:]


TRAIN = """
import itertools, json, os, sys
import torch, torch.distributed as dist
import shardframe as sf

source, out, workers, size, stop = sys.argv[1:3] + list(map(json.loads, sys.argv[3:]))
batches = sf.open_batches(source, columns=["n"], batch_size=size, shuffle=True, shuffle_buffer_bytes=5000)
if os.path.exists(f"{out}/state"):
    batches = batches.replace(checkpoint=json.load(open(f"{out}/state")))
loader = torch.utils.data.DataLoader(batches.torch(), batch_size=None, num_workers=workers)
dist.init_process_group("gloo")
for batch in itertools.islice(loader, stop):
    dist.all_reduce(torch.ones(1))
    with open(f"{out}/rows{dist.get_rank()}", "a") as file:
        print(*batch["n"].tolist(), file=file)
if stop and dist.get_rank() == 0:
    with open(f"{out}/state", "w") as file:
        json.dump(batches.checkpoint(steps=stop), file)
dist.barrier()
dist.destroy_process_group()
"""


def torchrun(ranks, *arguments):
    """Everything stays on the loopback address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}", f"--master-port={port}"]
    command += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", *map(str, arguments)]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_torchrun_resumes_with_other_ranks_workers_and_batch_sizes(source, tmp_path):
    (tmp_path / "train.py").write_text(TRAIN)
    for ranks, workers, size, stop in [(2, 2, 20, 3), (3, 0, 7, 4), (2, 1, 33, "null")]:
        torchrun(ranks, tmp_path / "train.py", source, tmp_path, workers, size, stop)
    assert sorted(int(row) for path in tmp_path.glob("rows*") for row in path.read_text().split()) == [*range(ROWS)]


def test_the_examples(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    assert torchrun(2, "examples/torch_loader.py").count("resumed: 4 steps, 104 rows on all ranks") == 2
    subprocess.run([sys.executable, "examples/grain_loader.py"], check=True, timeout=300)


def test_a_sampler_with_collate(source):
    data = sf.open_dataset(source)
    found = list(DataLoader(data, batch_size=16, shuffle=True, num_workers=2, collate_fn=data.collate))
    assert sorted(row for batch in steps(found) for row in batch) == [*range(ROWS)]
    assert all(batch["ids_length"].tolist() == (1 + batch["n"] % 3).tolist() for batch in found)


def test_grain_keeps_bytes_and_resumes(source):
    grain, data = pytest.importorskip("grain"), sf.open_dataset(source)
    batches = grain.MapDataset.source(data).shuffle(seed=0).batch(16, batch_fn=data.collate).to_iter_dataset()
    first, second = iter(batches), iter(batches)
    batch = next(first)
    assert set(batch["image"]) == {b"\xff\0"} and batch["ids"].shape == (16, 3)
    second.set_state(first.get_state())
    rest = steps(second)
    assert rest == steps(first) and sorted(row for each in [batch["n"], *rest] for row in each) == [*range(ROWS)]
