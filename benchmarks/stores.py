"""Times scans of a bucket that is 50 ms away: `python benchmarks/stores.py`.

It starts SeaweedFS and a proxy that delays each request, both on 127.0.0.1. It needs shardframe, pyarrow, and
SeaweedFS's `weed`. Each job also runs without the proxy, which shows how much of its time is the delay.
"""

import argparse
import asyncio
import contextlib
import multiprocessing
import os
import random
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_longlong
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

import shardframe as sf

sys.path.append(str(Path(__file__).resolve().parents[1] / "python/tests"))
from servers import S3, options_for, seaweed

DELAY = 0.05
ROW_BYTES = 1000
# A job gets storage options, and gives something to check.
Job = Callable[[dict[str, Any]], object]


class Result(NamedTuple):
    seconds: float
    requests: int
    direct: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.requests:,} requests ({self.direct:.3f} s direct)"


async def relay(client: socket.socket, port: int, requests: c_longlong) -> None:
    """Parses nothing. A client waits for each answer, so the first bytes that follow one start a request."""
    loop, is_answered = asyncio.get_running_loop(), True

    async def forward() -> None:
        nonlocal is_answered
        with contextlib.suppress(ConnectionError):
            while data := await loop.sock_recv(client, 1 << 16):
                if is_answered:
                    is_answered = False
                    requests.value += 1
                    await asyncio.sleep(DELAY)
                await loop.sock_sendall(server, data)

    async def back() -> None:
        nonlocal is_answered
        buffer = memoryview(bytearray(1 << 18))
        with contextlib.suppress(ConnectionError):
            while size := await loop.sock_recv_into(server, buffer):
                is_answered = True
                await loop.sock_sendall(client, buffer[:size])
                # Neither call yields while its socket is ready, and a long answer must not hold up the others.
                await asyncio.sleep(0)

    with client, socket.create_connection(("127.0.0.1", port)) as server:
        for end in [client, server]:
            end.setblocking(False)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        directions = [asyncio.create_task(forward()), asyncio.create_task(back())]
        await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
        for direction in directions:
            direction.cancel()
        await asyncio.wait(directions)


def serve(listener: socket.socket, port: int, requests: c_longlong, ready: Event) -> None:
    async def accept() -> None:
        # The loop holds its tasks only weakly.
        relays = set()
        while True:
            client, _ = await asyncio.get_running_loop().sock_accept(listener)
            task = asyncio.create_task(relay(client, port, requests))
            relays.add(task)
            task.add_done_callback(relays.discard)

    listener.setblocking(False)
    ready.set()
    asyncio.run(accept())


@contextlib.contextmanager
def proxy(port: int) -> Iterator[tuple[int, c_longlong]]:
    """Gives its port and its count of requests. In a process of its own it never waits for our interpreter."""
    context = multiprocessing.get_context("spawn")
    requests, ready = context.RawValue(c_longlong), context.Event()
    with socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN) as listener:
        process = context.Process(target=serve, args=(listener, port, requests, ready))
        process.start()
        near = listener.getsockname()[1]
    try:
        if not ready.wait(60):
            sys.exit("the proxy did not start")
        yield near, requests
    finally:
        process.kill()
        process.join()


class Bench:
    def __init__(self, store: S3, folder: Path, port: int, requests: c_longlong, repeats: int) -> None:
        self.store, self.folder, self.port, self.requests, self.repeats = store, folder, port, requests, repeats

    def upload(self, file: Path, url: str, count: int) -> None:
        content = file.read_bytes()
        with ThreadPoolExecutor(8) as pool:
            names = [f"{url}/part-{n:05}-of-{count:05}{file.suffix}" for n in range(count)]
            list(pool.map(self.store.put, names, [content] * count))

    def measure(self, job: Job, port: int, expected: object) -> tuple[float, int]:
        before, start = self.requests.value, time.perf_counter()
        found = job(options_for(port))
        seconds = time.perf_counter() - start
        if found != expected:
            sys.exit(f"a job gave {found}, not {expected}")
        return seconds, self.requests.value - before

    def in_turns(self, jobs: list[Job], expected: object) -> list[Result]:
        """The best run of each. Taking turns spreads a slow spell of the machine over them all."""
        runs = [(job, port) for job in jobs for port in [self.port, self.store.port]]
        rounds = [[self.measure(*run, expected) for run in runs] for _ in range(self.repeats)]
        best = [min(results) for results in zip(*rounds, strict=True)]
        return [Result(*delayed, direct[0]) for delayed, direct in zip(best[::2], best[1::2], strict=True)]

    def make_scan(self, count: int) -> list[str]:
        frame, url = rows(10), "s3://private/small"
        sf.write_tfrecord(frame, self.folder / "small.tfrecord")
        self.upload(self.folder / "small.tfrecord", url, count)
        jobs: list[Job] = [lambda options: set(sf.scan_tfrecord(f"{url}/", storage_options=options).collect_schema())]
        (ours,) = self.in_turns(jobs, set(frame.columns))
        return [f"Make a scan of {count:,} shards", str(ours), "-"]

    def load(self, count: int, size: int) -> list[str]:
        frame, shards, tables = rows(max(1, size // ROW_BYTES)), "s3://private/shards", "s3://private/tables"
        shard, table = self.folder / "large.tfrecord", self.folder / "large.parquet"
        sf.write_tfrecord(frame, shard)
        # Parquet frames its rows in fewer bytes, so longer values make up the difference.
        rows(frame.height, shard.stat().st_size // frame.height).write_parquet(table, compression="uncompressed")
        self.upload(shard, shards, count)
        self.upload(table, tables, count)
        jobs: list[Job] = [
            lambda options: sf.scan_tfrecord(f"{shards}/", storage_options=options).collect().height,
            lambda options: scan_parquet(f"{tables}/", options).collect().height,
        ]
        ours, theirs = self.in_turns(jobs, count * frame.height)
        name = f"Load {count} files of {shard.stat().st_size / 1e6:.2f} MB (Parquet: {table.stat().st_size / 1e6:.2f})"
        return [name, str(ours), str(theirs)]


def rows(count: int, size: int = ROW_BYTES) -> pl.DataFrame:
    """Rows of about `size` bytes. They are random, so that neither the format nor the server can shrink them."""
    rng = random.Random(0)
    return pl.DataFrame({"id": range(count), "payload": [rng.randbytes(size - 12) for _ in range(count)]})


def scan_parquet(url: str, options: dict[str, Any]) -> pl.LazyFrame:
    # Polars keeps its own settings for retries, and must not look for other credentials.
    named = {name: value for name, value in options.items() if name.startswith("aws_")}
    return pl.scan_parquet(url, storage_options=named, credential_provider=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="the count of small shards, and the size of large")
    parser.add_argument("--repeats", type=int, default=5, help="runs of each, which take turns; the best counts")
    parser.add_argument("--weed", default="weed", help="SeaweedFS's program, if it is not on the PATH")
    options = parser.parse_args()
    program = shutil.which(options.weed) or sys.exit(f"SeaweedFS was not found as {options.weed}")
    # An endpoint, a token or a proxy in the environment could send requests to another server.
    for name in [name for name in os.environ if name.upper().startswith("AWS_") or name.upper().endswith("_PROXY")]:
        del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

    with (
        tempfile.TemporaryDirectory() as folder,
        seaweed(os.path.abspath(program), Path(folder)) as store,
        proxy(store.port) as (port, requests),
    ):
        bench = Bench(store, Path(folder), port, requests, options.repeats)
        print(f"\n| {DELAY * 1000:g} ms a request | shardframe | `pl.scan_parquet` |\n|-|-|-|")
        print(f"| {' | '.join(bench.make_scan(max(1, int(1000 * options.scale))))} |", flush=True)
        print(f"| {' | '.join(bench.load(64, int(8e6 * options.scale)))} |")


if __name__ == "__main__":
    main()
