"""What must hold, or fail loudly, when Polars changes."""

import polars as pl
import pytest
from conftest import run_python

import shardframe as sf
from shardframe import _credentials, _plugin

CLICKS = "examples/data/clicks@2"
is_recent = tuple(map(int, pl.__version__.split(".")[:2])) >= (2, 2)
recent = pytest.mark.skipif(not is_recent, reason="this Polars has no external readers")


@recent
def test_counts_and_slices_are_pushed_down():
    assert _plugin.has_external_readers()


@recent
@pytest.mark.parametrize(
    ("change", "is_used"),
    [
        ("pl.__version__ = '2.99.0'", True),
        ("del theirs.FilterExpr", False),
        ("theirs.ReaderCapabilities = lambda row_index: None", False),
        ("theirs.scan_external_reader = lambda builder, *, paths, schema: None", False),
        ("theirs.FileReader.collect_batches = lambda self, *, columns, deleted_rows: None", False),
    ],
)
def test_the_interface_is_probed(change, is_used):
    code = f"""
        import polars as pl, polars.io.external_reader as theirs
        {change}
        import shardframe as sf
        from shardframe import _plugin
        print(_plugin.has_external_readers(), sf.scan({CLICKS!r}).tail(7).select(pl.len()).collect().item())
    """
    result = run_python(code)
    assert result.stdout == f"{is_used} 7\n", result.stderr


def test_nobody_is_signed_in_if_the_default_provider_cannot_be_told(monkeypatch):
    assert _credentials._default_of_polars() == "auto"
    monkeypatch.delattr("polars.io.cloud.credential_provider._builder.DEFAULT_CREDENTIAL_PROVIDER")
    with pytest.raises(ValueError, match="give credential_provider"):
        _credentials.find("s3://b", None, None, True, [])


def test_extension_types_are_their_storage_in_expressions():
    def tagged(values):
        return values.ext.to(pl.Extension("made.up", values.dtype))

    plain = pl.DataFrame({"s": ["a"], "v": [[1, 2]]})
    marked = pl.DataFrame(map(tagged, plain))
    for encode in [sf.to_example(pl.struct("s", "v")), sf.to_tensor("v"), sf.to_npy("v")]:
        assert marked.select(encode).item() == plain.select(encode).item()
    records = tagged(plain.select(r=sf.to_example(pl.struct("s"))).to_series()).to_frame()
    assert records.select(sf.parse_example("r", {"s": pl.String})).item() == {"s": "a"}


@recent
@pytest.mark.posix
@pytest.mark.parametrize("query", ["select(pl.len())", "tail(4 * 10**9)", "slice(10**11, 1)"])
def test_ctrl_c_stops_a_count(tmp_path, query):
    # Counting all of this would take an hour, so the process falls idle only if the count was stopped.
    code = f"""
        import contextlib, gzip, os, signal, sys, threading, time, polars as pl, shardframe as sf
        sf.write_tfrecord(pl.DataFrame({{"n": [0] * 100_000}}), sys.argv[1])
        member = gzip.compress(open(sys.argv[1], "rb").read())
        with open(sys.argv[1], "wb") as file:
            file.write(member * 3000)
        query = sf.scan([sys.argv[1]] * 500).{query}
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        with contextlib.suppress(KeyboardInterrupt), contextlib.suppress(KeyboardInterrupt):
            query.collect()
        while True:
            with contextlib.suppress(KeyboardInterrupt):
                busy = time.process_time()
                time.sleep(0.3)
                if time.process_time() - busy < 0.01:
                    break
    """
    result = run_python(code, tmp_path / "a")
    assert result.returncode == 0, result.stderr


def test_a_count_that_a_query_no_longer_needs_fails_nothing(engine):
    scan = sf.scan([CLICKS] * 20)
    for _ in range(10):
        assert (
            pl.concat([scan, scan.tail(3900), scan.slice(3000)]).select("user").head(3).collect(engine=engine).height
            == 3
        )
