"""TensorBoard's Rust data server, from its start until every scalar is fetched, with no sampling.

By default it checks no checksums. The points stay in gRPC's packed arrays, and never become Python objects.
"""

import atexit
import subprocess
from collections.abc import Iterable
from pathlib import Path

import grpc
from harness import Work, main
from tensorboard.data.proto import data_provider_pb2 as messages
from tensorboard.data.proto.data_provider_pb2_grpc import TensorBoardDataProviderStub
from tensorboard_data_server import server_binary

FLAGS = ["--host=127.0.0.1", "--port=0", "--reload=once", "--samples-per-plugin=scalars=all", "--die-after-stdin"]
CHANNEL = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]


def port_once_loaded(log: Iterable[str]) -> int:
    """The server answers with whatever it has so far, and only its log says when that is everything."""
    port, is_loaded, lines = 0, False, []
    for line in log:
        lines.append(line)
        if line.startswith("listening on"):
            port = int(line.rpartition(":")[2])
        is_loaded = is_loaded or "Finished load cycle" in line
        if port and is_loaded:
            return port
    raise RuntimeError(f"the server ended before it had loaded:\n{''.join(lines)}")


def fetch(port: int) -> int:
    with grpc.insecure_channel(f"127.0.0.1:{port}", CHANNEL) as channel:
        stub = TensorBoardDataProviderStub(channel)
        # With a request for each run, the server can answer on all of its threads.
        requests = [
            messages.ReadScalarsRequest(
                plugin_filter={"plugin_name": "scalars"},
                run_tag_filter={"runs": {"names": [run.name]}},
                downsample={"num_points": 2**63 - 1},
            )
            for run in stub.ListRuns(messages.ListRunsRequest()).runs
        ]
        answers = [stub.ReadScalars.future(request) for request in requests]
        return sum(len(tag.data.value) for answer in answers for run in answer.result().runs for tag in run.tags)


def events(workload: Path, out: Path) -> Work:
    # RUST_LOG would override `--verbose`, so the server gets an empty environment.
    command = [server_binary(), f"--logdir={workload}", "--verbose", *FLAGS]

    def load() -> int:
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env={})
        # This closes its input and waits for its end, after the clock has stopped.
        atexit.register(server.communicate)
        assert server.stderr
        return fetch(port_once_loaded(server.stderr))

    return load


if __name__ == "__main__":
    # The data is held by the server, so the memory of this process would mislead.
    main({"events": events}, has_peak=False)
