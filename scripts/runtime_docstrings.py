"""A Griffe extension for the site. Functions share the descriptions of their options, which are joined on import."""

import inspect
from typing import Any

import griffe

import shardframe as sf


class RuntimeDocstrings(griffe.Extension):
    def on_function(self, *, func: griffe.Function, **_: Any) -> None:
        public = getattr(sf, func.name, None)
        if func.docstring and inspect.isfunction(public) and public.__module__ == func.parent.path:
            func.docstring.value = inspect.getdoc(public) or ""
