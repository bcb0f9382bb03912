"""The values that fill the cells of NumPy arrays where a row has none."""

import json
from collections.abc import Mapping
from typing import Any

from shardframe._options import as_text

Filler = str | float | bool
Fillers = Filler | Mapping[str, Filler]
Arrays = dict[str, Any]


def padding_to_json(pad_value: Fillers | None, fill_null: Fillers | None) -> str:
    return json.dumps({"pad_value": _fillers("pad_value", pad_value), "fill_null": _fillers("fill_null", fill_null)})


def _fillers(option: str, fillers: Fillers | None) -> dict[str, object]:
    def tagged(value: object) -> dict[str, str]:
        return {"text" if isinstance(value, str) else "number": as_text(option, value)}

    if isinstance(fillers, Mapping):
        return {"named": {name: tagged(value) for name, value in fillers.items()}}
    return {} if fillers is None else {"all": tagged(fillers)}
