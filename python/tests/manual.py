"""Runs the examples of one page in order, as a reader would, and prints what each one showed as JSON."""

import contextlib
import io
import json
import re
import shlex
import subprocess
import sys
import warnings
from pathlib import Path

import shardframe as sf

LINES = r"(?:(?!```).*\n)*"
# Python or our command, and the block of text after it, which is its output.
EXAMPLE = re.compile(
    rf"^(?P<block>```(?P<language>python|sh(?=\nshardframe ))\n(?P<code>{LINES})```\n)"
    rf"(?:\n```text\n(?P<output>{LINES})```\n)?",
    re.MULTILINE,
)


def run_commands(code):
    shown = ""
    for line in code.splitlines():
        command = [sys.executable, "-m", *shlex.split(line, comments=True)]
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")
        assert (result.returncode != 0) == ("error: " in result.stdout), result
        shown += result.stdout
    return shown


def run_code(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as shown, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", sf.ShardframeWarning)
        warnings.showwarning = lambda message, category, *_: print(f"{category.__name__}: {message}")
        try:
            exec(code, names)
        except sf.ShardframeError as error:
            print(f"{type(error).__name__}: {error}")
    return shown.getvalue()


if __name__ == "__main__":
    names = {"__name__": "__main__"}
    outputs = [
        run_code(example["code"], names) if example["language"] == "python" else run_commands(example["code"])
        for example in EXAMPLE.finditer(Path(sys.argv[1]).read_text("utf-8"))
    ]
    Path(sys.argv[2]).write_text(json.dumps(outputs))
