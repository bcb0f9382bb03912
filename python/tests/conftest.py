import csv
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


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


@pytest.fixture(params=["in-memory", "streaming"])
def engine(request):
    return request.param
