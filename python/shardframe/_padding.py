"""The options that say how lists are padded and nulls are filled, for NumPy."""

import json
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from shardframe._options import as_text

Filler = str | bytes | float | bool
Fillers = Filler | Mapping[str, Filler]
Lengths = int | Mapping[str, int | Sequence[int]]
Arrays = dict[str, Any]


def padding_to_json(
    pad_value: Fillers | None, fill_null: Fillers | None, pad_to: Lengths | None, truncate: bool
) -> str:
    return json.dumps(
        {
            "pad_value": _by_name(pad_value, lambda value: _filler("pad_value", value)),
            "fill_null": _by_name(fill_null, lambda value: _filler("fill_null", value)),
            "pad_to": _by_name(pad_to, _lengths),
            "truncate": truncate,
        }
    )


def _by_name(given: object, plain: Callable[[Any], object]) -> dict[str, object]:
    if isinstance(given, Mapping):
        return {"named": {name: plain(value) for name, value in given.items()}}
    return {} if given is None else {"all": plain(given)}


def _filler(option: str, value: object) -> dict[str, object]:
    if isinstance(value, bytes):
        return {"bytes": list(value)}
    return {"text" if isinstance(value, str) else "number": as_text(option, value)}


def _lengths(lengths: int | Sequence[int]) -> list[int]:
    return list(map(operator.index, lengths if isinstance(lengths, Sequence) else [lengths]))
