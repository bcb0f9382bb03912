"""Runs the examples of the README and the manual, and compares their output with what the page shows.

With `UPDATE_DOCS=1`, the pages get the real output instead. Their Rust examples are doctests.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import manual
import pytest
import ray_cluster
import servers

import shardframe as sf

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
IS_UPDATING = os.environ.get("UPDATE_DOCS") == "1"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture
def bucket(s3, monkeypatch):
    s3.fs.create_dir("my-bucket")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{s3.port}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", servers.KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", servers.SECRET)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def cluster():
    pytest.importorskip("ray")
    with ray_cluster.two_nodes():
        yield


def comparable(output):
    """Leaves out the seconds that a command took, and the spaces that an editor would strip."""
    return re.sub(r"(?m) in \d+\.\d\d s\b| +$", "", output).replace(os.sep, "/")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if manual.EXAMPLE.search(page.read_text("utf-8"))], ids=name_of
)
def test_examples_give_the_output_that_is_shown(page, tmp_path, request):
    text = page.read_text("utf-8")
    examples = list(manual.EXAMPLE.finditer(text))
    for word, fixture in [("s3://", "bucket"), ("shardframe.ray", "cluster")]:
        if any(word in example["code"] for example in examples):
            request.getfixturevalue(fixture)
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "examples/data", clone / "examples/data")
    command = [sys.executable, manual.__file__, page, tmp_path / "outputs.json"]
    subprocess.run(command, cwd=clone, env={**os.environ, "COLUMNS": "100"}, check=True, timeout=600)
    outputs = json.loads((tmp_path / "outputs.json").read_text())

    if IS_UPDATING:
        remaining = iter(outputs)
        page.write_text(manual.EXAMPLE.sub(lambda example: with_output(example, next(remaining)), text), "utf-8")
        return
    for example, output in zip(examples, outputs, strict=True):
        assert comparable(example["output"] or "") == comparable(output), example["code"]


def with_output(example, output):
    if comparable(example["output"] or "") == comparable(output):
        return example[0]
    return example["block"] + (f"\n```text\n{re.sub(r'(?m) +$', '', output)}```\n" if output else "")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_example_escapes_the_tests_and_what_is_named_exists(page):
    text = page.read_text("utf-8")
    languages = set(re.findall(r"^```(\w+)", text, re.MULTILINE))
    # A `py` block is an excerpt of an example that needs PyTorch or Grain, which test_frameworks.py runs.
    assert languages <= {"python", "py", "sh", "text", "json", "proto", "rust", "toml"}
    if "rust" in languages:
        assert f'include_str!("../{name_of(page)}")' in (ROOT / "src/lib.rs").read_text("utf-8")
    links = [page.parent / link for link in re.findall(r"\]\((?!https:)([^)#]+)[^)]*\)", text)]
    files = [ROOT / name for name in re.findall(r"`((?:examples|scripts|benchmarks)/[\w/]+\.\w+)`", text)]
    assert [path for path in links + files if not path.exists()] == []


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs/reference/python.md").read_text("utf-8")
    assert [name for name in sf.__all__ if not re.search(rf"::: shardframe\.{name}\n|`{name}`", text)] == [
        "__version__"
    ]
