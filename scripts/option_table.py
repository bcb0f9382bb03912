"""Makes `docs/reference/options.md` from Python's docstrings, the command's help and the Rust sources."""

import inspect
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import shardframe as sf

SOURCES = Path(__file__).resolve().parents[1] / "src"
INTRODUCTION = """\
# Options

<!-- scripts/option_table.py makes this page. -->

An option has one name: `row_group_size` in Python is `--row-group-size` in the command, and `with_row_group_size` in
Rust. The tables show the few that differ, and a dash where a front has no such option. The
[Python reference](python.md) and `shardframe VERB --help` describe each in full.

In Rust, the options of one format are set on its `ReadOptions` or `WriteOptions`, and the others on `Scan` or `Sink`.
Those of a shuffled read are on `LoaderOptions` and `Loader`.
"""
# Any other option must have its own name in all three fronts.
FLAGS = {
    "verify_crc": ["--no-verify-crc"],
    "limits": [f"--{name.replace('_', '-')}" for name in inspect.signature(sf.Limits).parameters],
    "credential_provider": [],
    "output_credential_provider": [],
}
SETTERS = {
    "credential_provider": ["with_object_store"],
    "descriptor": ["with_descriptor", "with_descriptor_set"],
    "engine": [],
    "fill_null": ["with_fill_null"],
    "lists": ["with_lists", "with_list_names"],
    "pad_value": [],
    "row_index_name": ["with_row_index"],
    "row_index_offset": ["with_row_index"],
    "schema": ["with_schema", "with_schema_file"],
    "split_columns": ["with_split_columns", "with_split_column_names"],
    "to": ["with_format"],
}


def keywords(function: Callable[..., Any]) -> list[str]:
    return list(function.__kwdefaults__ or {})


def meaning(function: Callable[..., Any], name: str) -> str:
    """The first sentence of the option's description."""
    (text,) = re.findall(rf"^    {name}: (.*(?:\n     .*)*)", inspect.getdoc(function) or "", re.MULTILINE)
    return re.split(r"(?<=\.) (?=[A-Z\"`])", " ".join(text.split()))[0].replace("|", r"\|")


def cell(names: list[str], known: set[str]) -> str:
    if missing := set(names) - known:
        raise ValueError(f"{missing} is missing: give an option the same name in each front")
    return ", ".join(f"`{name}`" for name in names) or "-"


def page() -> str:
    usage = subprocess.check_output([sys.executable, "-m", "shardframe", "convert", "--help"], text=True)
    flags = set(re.findall(r"--[\w-]+", usage))
    rust = "".join(path.read_text("utf-8") for path in SOURCES.rglob("*.rs"))
    setters = set(re.findall(r"pub (?:unsafe )?fn (with_\w+)", rust))

    def rows(function: Callable[..., Any], names: list[str], *, has_flags: bool = True) -> Iterator[str]:
        for name in names:
            flag = FLAGS.get(name, [f"--{name.replace('_', '-')}"]) if has_flags else []
            if (function, name) == (sf.read, "compression"):
                flag = ["--input-compression"]
            bare = re.sub("^(input|output)_", "", name)
            setter = SETTERS.get(bare, [f"with_{bare}"])
            yield f"| `{name}` | {cell(flag, flags)} | {cell(setter, setters)} | {meaning(function, name)} |\n"

    reading = keywords(sf.read)
    of_output = [name for name in keywords(sf.convert) if name not in reading or name == "compression"]
    of_batches = [name for name in keywords(sf.open_batches) if name not in reading]
    tables = {
        "Reading": rows(sf.read, reading),
        "Writing and converting": rows(sf.convert, of_output),
        "Batches": rows(sf.open_batches, of_batches, has_flags=False),
    }
    header = "| Python | Command | Rust | Meaning |\n|-|-|-|-|\n"
    return INTRODUCTION + "".join(f"\n## {title}\n\n{header}{''.join(table)}" for title, table in tables.items())


if __name__ == "__main__":
    (SOURCES.parent / "docs/reference/options.md").write_text(page(), "utf-8")
