"""Runs the Python and the `shardframe` commands that the README and the manual show."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import run_python

ROOT = Path(__file__).parents[2]
BLOCKS = [
    pytest.param(language, code, id=f"{page.name}-{number}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, (language, code) in enumerate(re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    if language == "python" or code.startswith("shardframe ")
]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """One for all examples, as a reader has: none may get in the way of another."""
    folder = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "examples/data", folder / "examples/data")
    return folder


@pytest.mark.parametrize(("language", "code"), BLOCKS)
def test_example_runs(clone, language, code):
    if language == "python":
        results = [run_python(code, cwd=clone)]
    else:
        commands = [[sys.executable, "-m", *shlex.split(line, comments=True)] for line in code.splitlines()]
        results = [subprocess.run(command, cwd=clone, capture_output=True, text=True) for command in commands]
    assert [result.stderr for result in results if result.returncode] == []
