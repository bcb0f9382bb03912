import csv
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import ray_cluster
import servers

# Ray reads its settings when it is first imported, which any test may do.
os.environ.update(ray_cluster.SETTINGS)


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and os.name != "posix":
        pytest.skip("it needs Unix")


def corpus_files(*kinds):
    """Parameters for the files of these kinds in the folder that SHARDFRAME_CORPUS names."""
    folder = os.environ.get("SHARDFRAME_CORPUS")
    if not folder:
        return [pytest.param(None, None, marks=pytest.mark.skip(reason="SHARDFRAME_CORPUS is not set"))]
    with open(Path(folder, "manifest.tsv"), encoding="utf-8") as manifest:
        rows = [row for row in csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE) if row["kind"] in kinds]
    assert rows
    return [pytest.param(Path(folder, row["path"]), row, id=row["path"]) for row in rows]


def run_python(code, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


@pytest.fixture(scope="session")
def tf():
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    return pytest.importorskip("tensorflow")


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    program = shutil.which("weed") or pytest.skip("SeaweedFS (weed) is not on the PATH")
    with servers.seaweed(program, tmp_path_factory.mktemp("s3")) as store:
        yield store


@pytest.fixture
def url(s3, tmp_path):
    """An empty folder in the store."""
    return f"s3://private/{tmp_path.name}"


@pytest.fixture
def proxy(s3):
    with servers.Proxy(s3) as server:
        yield server


@pytest.fixture(params=["in-memory", "streaming"])
def engine(request):
    return request.param
