"""The command as the wheel has it. The Rust tests run the binary, which is the same code."""

import functools
import json
import os
import signal
import subprocess
import sys
import time
from importlib.metadata import version

import numpy as np
import polars as pl
import pytest
from arrays import npy
from records import example, frame, numbered, write

COMMAND = [sys.executable, "-m", "shardframe"]


def run(*arguments, stdin=b""):
    result = subprocess.run([*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, timeout=300)
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def test_convert_from_standard_input(tmp_path):
    data = frame([example(a=[1, 2], b=2, c=3)])
    flags = ["--columns", "c,a", "--schema-overrides", "a=Array(UInt8, 2)", "--compression", "snappy"]
    code, out, summary = run("convert", "-", tmp_path / "out.parquet", *flags, stdin=data)
    assert (code, out) == (0, "")
    assert summary.startswith("wrote 1 row to ")
    result = pl.read_parquet(tmp_path / "out.parquet")
    assert (result.schema, result.rows()) == ({"c": pl.Int64, "a": pl.Array(pl.UInt8, 2)}, [(3, [1, 2])])


def test_head():
    code, out, _ = run("head", "-", "-n", 2, "--row-index-name", "i", stdin=frame(numbered(5, 9)))
    assert (code, out.split()) == (0, ["i", "n", "UInt32", "Int64", "0", "5", "1", "6"])


def test_hints_name_flags():
    code, _, error = run("head", "-", "--infer-schema-length", 1, stdin=frame([example(a=1), example(b=1)]))
    assert code == 1
    assert "--infer-schema-length all" in error
    assert "--extra-columns ignore" in error


@pytest.mark.parametrize("verb", [["head"], ["inspect"], ["inspect", "--json"], ["head", "--columns", "absent"]])
def test_control_characters_never_reach_the_terminal(tmp_path, verb):
    hostile = "\x1b[2J\x07\x9b\x7f\r\u202e"
    path = write(tmp_path / f"file{hostile}", [example({hostile: hostile, "text": hostile})])
    _, out, error = run(*verb, path, "--record-type", "example", "--schema-overrides", "text=String")
    assert "[2J" in out + error
    assert not set(out + error) & set("\x1b\x07\x9b\x7f\r\u202e")
    if "--json" in verb:
        assert json.loads(out)["features"][0]["name"] == hostile


def test_a_closed_pipe_is_no_error(tmp_path):
    path = write(tmp_path / "a", numbered(0, 3))
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*COMMAND, "head", path], stdout=writer, stderr=subprocess.PIPE, timeout=300)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.posix
def test_ctrl_c_leaves_no_file(tmp_path):
    command = [
        *COMMAND,
        "convert",
        "-",
        tmp_path / "out.parquet",
        "--infer-schema-length",
        "1",
        "--row-group-size",
        "9",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        while not os.listdir(tmp_path):
            process.stdin.write(frame(numbered(0, 1000)))
            process.stdin.flush()
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert os.listdir(tmp_path) == []


@pytest.mark.posix
def test_progress_shows_on_a_terminal(tmp_path):
    import pty

    screen, terminal = pty.openpty()
    command = [*COMMAND, "convert", "-", tmp_path / "out.parquet"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as job:
        shown = b""
        while b"eta" not in shown:
            shown += os.read(screen, 4096)
        job.communicate(frame(numbered(0, 3)))
    assert job.returncode == 0


def test_arrays(tmp_path):
    np.savez(tmp_path / "in.npz", x=np.eye(2), y=[1, 2], other=[0])
    assert run("convert", tmp_path / "in.npz", "--members", "x", tmp_path / "x.npy", "--order", "F")[0] == 0
    assert (tmp_path / "x.npy").read_bytes() == npy(np.eye(2).T)
    assert run("head", "--split-columns=a,b", tmp_path / "x.npy", "-n", 1)[1].split() == [
        "a",
        "b",
        "Float64",
        "Float64",
        "1.0",
        "0.0",
    ]
    assert run("head", "--split-columns", "-", stdin=npy(np.eye(1)))[1].split() == ["column_0", "Float64", "1.0"]
    assert "(2, 2)" in run("inspect", tmp_path / "in.npz")[1]
    code, _, error = run("head", tmp_path / "in.npz")
    assert (code, "--members" in error) == (1, True)


def test_an_unknown_time_zone_is_refused(tmp_path):
    flags = ["--schema-overrides", "n=Datetime(ms,Foo/Bar)"]
    code, _, error = run("convert", "-", tmp_path / "out.parquet", *flags, stdin=frame(numbered(0, 1)))
    assert (code, "Foo/Bar" in error) == (1, True)


@pytest.mark.posix
def test_convert_under_nohup_outlives_a_hangup(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    command = ["nohup", *COMMAND, "convert", tmp_path / "pipe", tmp_path / "out.parquet"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    with open(tmp_path / "pipe", "wb") as pipe:
        process.send_signal(signal.SIGHUP)
        pipe.write(frame(numbered(0, 3)))
    assert (process.wait(300), pl.read_parquet(tmp_path / "out.parquet").height) == (0, 3)


def test_saved_schemas_and_shards(tmp_path):
    source = write(tmp_path / "in", [example(n=1), example(n=2, rare=0.5)])
    assert run("inspect", source, "--save-schema", tmp_path / "s.json")[0] == 0
    assert "rare" in run("head", source, "-n", 1, "--infer-schema-length", 1, "--schema", tmp_path / "s.json")[1]
    assert run("convert", source, tmp_path / "out/t.tfrecord.gz", "--max-rows-per-file", 1, "--columns", "n")[0] == 0
    assert sorted(os.listdir(tmp_path / "out")) == [
        "_t.tfrecord.schema.json",
        "t.tfrecord-00000-of-00002.gz",
        "t.tfrecord-00001-of-00002.gz",
    ]


@pytest.mark.parametrize(
    ("before", "typed", "offered"),
    [
        ("in", "--resu", "--resume"),
        ("--to", "np", "npy npz"),
        ("--format", "e", "events"),
        ("--compression", "s", "snappy"),
    ],
)
def test_bash_completes_flags_and_values(before, typed, offered):
    script = f"""
        source <({sys.executable} -m shardframe completions bash)
        COMP_WORDS=(shardframe convert {before} {typed}) COMP_CWORD=3
        _shardframe shardframe {typed} {before}
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True) == f"{offered}\n"


@pytest.mark.posix
@pytest.mark.parametrize(("number", "is_ignored"), [("SIGHUP", False), ("SIGTERM", False), ("SIGHUP", True)])
def test_a_signal_removes_temporary_files_unless_it_is_ignored(tmp_path, number, is_ignored):
    command = ["nohup"] * is_ignored + [*COMMAND, "convert", "-", tmp_path / "a.parquet", "--infer-schema-length", "1"]
    # The tests themselves may run under nohup.
    restore = functools.partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, preexec_fn=restore) as job:
        job.stdin.write(frame([example(blob=bytes(1 << 20))] * 8))
        job.stdin.flush()
        while not list(tmp_path.iterdir()):
            assert job.poll() is None
            time.sleep(0.01)
        job.send_signal(getattr(signal, number))
        if not is_ignored:
            job.wait(60)
    assert (job.returncode, os.listdir(tmp_path)) == ((0, ["a.parquet"]) if is_ignored else (130, []))


def test_usage_errors_escape_control_characters():
    for arguments in [["--\x9b\u202e\r"], ["x", "--strings", "\x1b]0;title\x07"]]:
        code, _, message = run("head", *arguments)
        assert (code, {*message} & {*"\x9b\u202e\r\x1b\x07"}) == (2, set())


def test_flags_for_lists_and_columns_by_name(tmp_path):
    assert "List(Int64)  Int64" in run("head", "-", "--lists", "a*", stdin=frame([example(ab=1, c=2)]))[1]
    np.save(tmp_path / "x.npy", [1])
    np.save(tmp_path / "y.npy", [0.5])
    assert run("head", tmp_path, "--column-per-file")[1].split() == ["x", "y", "Int64", "Float64", "1", "0.5"]


def test_the_command_starts_without_polars():
    script = "import sys; from shardframe.__main__ import main; main(); print('polars' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, "--version"], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["shardframe", version("shardframe"), "False"]


def test_pairs_may_share_a_flag_though_names_and_types_hold_commas(tmp_path):
    path = write(tmp_path / "a.tfrecord", [example(**{"x,y": [1, 2], "k=v": [3], "ok": [1], "n": [4]})])
    flags = ["--schema-overrides", "x,y=Array(UInt8, 2),k=v=Int8,ok=Boolean", "--schema-overrides", "n=String"]
    assert run("convert", path, tmp_path / "a.parquet", *flags)[0] == 0
    types = {"k=v": pl.Int8, "n": pl.String, "ok": pl.Boolean, "x,y": pl.Array(pl.UInt8, 2)}
    assert pl.read_parquet_schema(tmp_path / "a.parquet") == types
    assert run("head", path, "--schema-overrides", "ok=Boolean,n")[0] == 2
