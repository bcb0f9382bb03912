"""Helps functions that spell out the same keywords as others, so that editors and `help()` show them."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


def given(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Picks the keywords that differ from their defaults, since a format refuses the options of another."""
    defaults = function.__kwdefaults__ or {}
    return {name: arguments[name] for name in defaults if not _is_same(arguments[name], defaults[name])}


def _is_same(value: object, default: object) -> bool:
    return type(value) is type(default) and value == default


def documented_by(*others: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """Gives each argument that a docstring leaves out the description that the first of `others` has for it."""

    def document(function: _Function) -> _Function:
        known = {name: text for each in [*reversed(others), function] for name, text in _descriptions(each).items()}
        lines = "".join(known.get(name, "") for name in inspect.signature(function).parameters)
        summary = (inspect.getdoc(function) or "").partition("\n\nArgs:\n")[0]
        function.__doc__ = f"{summary}\n\nArgs:\n{textwrap.indent(lines, '    ')}"
        return function

    return document


def _descriptions(function: Callable[..., Any]) -> dict[str, str]:
    arguments = textwrap.dedent((inspect.getdoc(function) or "").partition("\n\nArgs:\n")[2]) + "\n"
    return {match[1]: match[0] for match in re.finditer(r"^(\w+): .*\n(?: .*\n)*", arguments, re.MULTILINE)}
