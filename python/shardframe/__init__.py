"""TFRecord and NumPy files as Polars frames and Arrow batches, without TensorFlow."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shardframe._api import *  # noqa: F403
    from shardframe._api import __all__ as __all__
else:
    # Importing Polars takes up to a second, and the command, which lives in this package, never needs it.
    def __getattr__(name: str) -> object:
        is_private = name.startswith("_") and name not in ("__all__", "__version__")
        if is_private or name not in _load():
            raise AttributeError(f"module 'shardframe' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted(_load())

    def _load() -> dict[str, object]:
        api = import_module("shardframe._api")
        for name in ("__all__", *api.__all__):
            globals().setdefault(name, getattr(api, name))
        return globals()
