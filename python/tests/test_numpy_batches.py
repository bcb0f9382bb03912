"""The arrays that `Batches.numpy` makes of each type."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import shardframe as sf


@pytest.fixture
def arrays(tmp_path):
    def of(columns, **options):
        pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
        (batch,) = sf.open_batches(tmp_path / "a.parquet").numpy(**options)
        assert all(array.flags.writeable and array.flags.c_contiguous for array in batch.values())
        return batch

    return of


def listed(batch):
    return {name: array.tolist() for name, array in batch.items()}


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "M8[D]", "M8[us]", "m8[ns]"])
def test_types_are_numpys_own(tmp_path, dtype):
    values = np.arange(12).reshape(4, 3).astype(dtype)
    np.savez(tmp_path / "a.npz", x=values)
    found = [batch["x"] for batch in sf.open_batches(tmp_path / "a.npz", batch_size=3).numpy()]
    assert found[1].dtype == values.dtype and np.array_equal(np.concatenate(found), values)


def test_lists_are_padded_and_keep_their_lengths(arrays):
    columns = {"ids": [[1, 2, 3], [], [4]], "words": [["a"], ["b", "c\0"], []]}
    assert listed(arrays(columns, pad_value=-1)) == {
        "ids": [[1, 2, 3], [-1, -1, -1], [4, -1, -1]],
        "ids_length": [3, 0, 1],
        "words": [["a", ""], ["b", "c\0"], ["", ""]],
        "words_length": [1, 2, 0],
    }
    padded = listed(arrays(columns, pad_value={"words": "<pad>"}))
    assert (padded["ids"][2], padded["words"][0]) == ([4, 0, 0], ["a", "<pad>"])


def test_nested_lists_and_structs(arrays):
    assert listed(arrays({"a": [[[1], [2, 3]], [[4]]], "s": [[{"x": 0.5}], []]})) == {
        "a": [[[1, 0], [2, 3]], [[4, 0], [0, 0]]],
        "a_length": [2, 1],
        "a_length_2": [[1, 2], [1, 0]],
        "s.x": [[0.5], [0.0]],
        "s_length": [1, 0],
    }


def test_nulls_need_a_value(arrays):
    columns = {"n": [1, None], "text": [None, "a"], "ids": [None, [None, 2]]}
    with pytest.raises(sf.SchemaError, match=r'(?s)column "n".*fill_null'):
        arrays(columns)
    assert listed(arrays(columns, fill_null=9))["text"] == ["", "a"]
    with pytest.raises(sf.SchemaError, match='column "n"'):
        arrays(columns, fill_null="?")
    assert listed(arrays({"image": [b"a", None]}, fill_null=b"\xff\0"))["image"] == [b"a", b"\xff\0"]
    filled = listed(arrays(columns, fill_null={"n": 9, "text": "?", "ids": 7}))
    assert filled == {"n": [1, 9], "text": ["?", "a"], "ids": [[0, 0], [7, 2]], "ids_length": [0, 2]}
    assert np.isnat(arrays({"day": [dt.date(2026, 1, 1), None]})["day"]).tolist() == [False, True]


def test_an_enum_gives_the_positions_of_its_labels(arrays):
    assert listed(arrays({"label": pl.Series(["dog", "cat"], dtype=pl.Enum(["ant", "cat", "dog"]))})) == {
        "label": [2, 1]
    }


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"a": pl.Series([[1], []], dtype=pl.List(pl.UInt8))}, {"pad_value": -1}, '"-1" is no UInt8'),
        ({"a": [[1], []]}, {"pad_value": 0.5}, '"0.5" is no Int64'),
        ({"tokens": [[1]]}, {"pad_value": {"token": 1}}, 'no column "token".*tokens'),
        ({"a": [[1]], "a_length": [1]}, {}, 'two arrays named "a_length"'),
        ({"a": [dt.time(1)]}, {}, "NumPy has no dtype"),
    ],
)
def test_what_numpy_cannot_hold_is_refused(arrays, columns, options, message):
    with pytest.raises((ValueError, sf.SchemaError), match=message):
        arrays(columns, **options)


def test_text_that_repeats_or_shares_a_start_keeps_each_value(arrays):
    words = [f"{'a long start ' * (number % 2)}{number * number % 1500}" for number in range(4000)]
    assert listed(arrays({"word": words})) == {"word": words}


def test_pad_to_fixes_the_shapes(arrays):
    columns = {"ids": [[1, 2, 3], []], "scene": [{"boxes": [{"x": [1.0]}]}, {"boxes": None}]}
    padded = arrays(columns, pad_to={"ids": 4, "scene.boxes": 2, "scene.boxes.x": 3}, fill_null={"scene.boxes": 0})
    assert (padded["ids"].tolist(), padded["scene.boxes.x"].shape) == ([[1, 2, 3, 0], [0] * 4], (2, 2, 3))
    with pytest.raises(sf.SchemaError, match=r'(?s)"ids".*3 values.*truncate=True'):
        arrays(columns, pad_to=2, fill_null=0)
    cut = listed(arrays({"ids": [[[1, 2, 3], [4], [5]], []]}, pad_to={"ids": (2, 2)}, truncate=True, pad_value=-1))
    assert cut == {
        "ids": [[[1, 2], [4, -1]], [[-1, -1], [-1, -1]]],
        "ids_length": [2, 0],
        "ids_length_2": [[2, 1], [0, 0]],
    }
    for options, message in [
        ({"pad_to": {"idz": 1}}, "idz"),
        ({"truncate": True}, "pad_to"),
        ({"pad_to": -1}, "pad_to"),
    ]:
        with pytest.raises(ValueError, match=message):
            arrays(columns, **options)
    with pytest.raises(sf.ShardframeError, match="padding"):
        arrays(columns, pad_to=2**40, fill_null=0)


def test_pad_to_is_never_ignored(arrays):
    columns = {"steps": [[{"reward": 1}]], "n": [1], "pair": pl.Series([[1, 2]], dtype=pl.Array(pl.Int8, 2))}
    assert arrays(columns, pad_to={"steps": 3, "pair": 2})["steps.reward"].shape == (1, 3)
    for name, hint in [("steps.reward", 'for "steps"'), ("n", "lists"), ("pair", "lists")]:
        with pytest.raises(ValueError, match=hint):
            arrays(columns, pad_to={name: 3})
