"""Makes arrays with NumPy, and states in plain values what a column of them must hold."""

import io

import numpy as np
import polars as pl

NUMBERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
TIMES = ["M8[D]", "M8[ms]", "M8[us]", "M8[ns]", "m8[ms]", "m8[us]", "m8[ns]"]
COARSE_TIMES = ["M8[Y]", "M8[M]", "M8[W]", "M8[h]", "M8[m]", "M8[s]", "M8[10ms]", "m8[W]", "m8[D]", "m8[s]", "m8[7us]"]
# What comes back from a write as it went in.
WRITABLE = ["b1", *NUMBERS, "c8", "c16", "U1", "U5", "S1", "S14", *TIMES]


def npy(*arrays):
    file = io.BytesIO()
    for array in arrays:
        np.save(file, array)
    return file.getvalue()


def npz(save=np.savez, **members):
    file = io.BytesIO()
    save(file, **members)
    return file.getvalue()


def with_header(text, data=b"", version=1):
    header = text.encode("utf-8" if version == 3 else "latin-1")
    return b"\x93NUMPY" + bytes([version, 0]) + len(header).to_bytes(2 if version == 1 else 4, "little") + header + data


def objects(*values):
    array = np.empty(len(values), object)
    for index, value in enumerate(values):
        array[index] = value
    return array


def random_dtype(rng, codes, depth=2):
    if depth == 0 or rng.random() < 0.7:
        return np.dtype(rng.choice(["<", ">"]) + rng.choice(codes))
    shapes = [(), (), (), (2,), (1, 3)]
    names = ["a", "é", "名", "it's", "z z"][: rng.integers(2, 6)]
    fields = [(name, random_dtype(rng, codes, depth - 1), shapes[rng.integers(5)]) for name in names]
    return np.dtype(fields, align=rng.random() < 0.3)


def random_shape(rng, least=0):
    rows = int(rng.choice([0, 1, 2, 7, 70]))
    return (rows, *(int(rng.choice([least, 1, 2, 3, 3, 5])) for _ in range(rng.integers(4))))


def random_array(rng, dtype, shape):
    array = np.zeros(shape, dtype)
    if dtype.names:
        for name in dtype.names:
            array[name] = random_array(rng, dtype[name].base, shape + dtype[name].shape)
    elif dtype.kind in "US":
        letters = ["a", "é", "😀", "\0b"] if dtype.kind == "U" else [b"a", b"\xff", b"\0b"]
        width = dtype.itemsize // (4 if dtype.kind == "U" else 1)
        words = [letters[0][:0].join(letters[i] for i in rng.integers(len(letters), size=n)) for n in range(width + 1)]
        array[...] = np.array(words, dtype)[rng.integers(len(words), size=shape)]
    elif dtype.kind in "Mm":
        ticks = np.where(rng.random(shape) < 0.2, np.iinfo("i8").min, rng.integers(-1900, 7000, shape))
        array[...] = ticks.view(dtype.newbyteorder("="))
    elif dtype.kind == "b":
        array[...] = rng.random(shape) < 0.5
    else:
        array = np.frombuffer(rng.bytes(array.nbytes), dtype).reshape(shape).copy()
    return array


def expected(array):
    """Times are counts of days for dates, and else of the unit that the column must have."""
    array = np.asarray(array)
    if array.ndim:
        return [expected(array[index, ...]) for index in range(len(array))]
    dtype = array.dtype
    if dtype.names:
        return {name: expected(array[name]) for name in dtype.names}
    if dtype.kind == "c":
        return {"real": expected(array.real), "imag": expected(array.imag)}
    if dtype.kind in "Mm":
        ticks = array.astype(dtype.newbyteorder("=")).astype(f"{dtype.kind}8[{_unit(dtype)}]")
        return None if np.isnat(ticks) else int(ticks.view("i8"))
    if dtype.kind == "V" or (dtype.kind == "f" and dtype.itemsize > 8):
        return array.tobytes()
    if dtype.kind == "O":
        return expected(array.item()) if isinstance(array.item(), np.ndarray) else array.item()
    return _comparable(array.item())


def _unit(dtype):
    unit = np.datetime_data(dtype)[0]
    return "D" if dtype.kind == "M" and unit in "YMWD" else unit if unit in ("us", "ns") else "ms"


def expected_type(dtype, axes=()):
    if axes:
        inner = expected_type(dtype, axes[1:])
        return pl.Array(inner, axes[0]) if axes[0] else pl.List(inner)
    if dtype.shape:
        return expected_type(dtype.base, dtype.shape)
    if dtype.names:
        return pl.Struct({name: expected_type(dtype[name]) for name in dtype.names})
    if dtype.kind == "c":
        return pl.Struct(dict.fromkeys(["real", "imag"], getattr(pl, f"Float{4 * dtype.itemsize}")))
    if dtype.kind in "Mm":
        return pl.Date if _unit(dtype) == "D" else (pl.Datetime if dtype.kind == "M" else pl.Duration)(_unit(dtype))
    if dtype.kind in "iuf":
        return getattr(pl, {"i": "Int", "u": "UInt", "f": "Float"}[dtype.kind] + str(8 * dtype.itemsize))
    return {"b": pl.Boolean, "U": pl.String, "S": pl.Binary}[dtype.kind]


def values(series):
    return _comparable(series.to_physical().to_list())


def _comparable(value):
    """Floats as text, so that NaN equals NaN and the zeros differ."""
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    if isinstance(value, dict):
        return {name: _comparable(item) for name, item in value.items()}
    return f"float {value!r}" if isinstance(value, float) else value


def columns(array):
    """The columns that an npy file of this array must give."""
    array = np.atleast_1d(array)
    return {name: array[name] for name in array.dtype.names} if array.dtype.names else {"data": array}


def assert_holds(frame, arrays):
    assert frame.columns == list(arrays)
    for name, array in arrays.items():
        assert frame.schema[name] == expected_type(array.dtype, array.shape[1:])
        assert values(frame[name]) == expected(array)
