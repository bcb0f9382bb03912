"""Lists what programs may rely on, one fact to a line. A later version may add lines, and may lose none."""

import dataclasses
import inspect
import re
import shlex
import subprocess
import sys
import typing

import typing_extensions

import shardframe as sf

# A conversion with options for reading and for writing, which a release leaves unfinished as a fixture.
KILLED_JOB = shlex.split(
    "convert in out/ --resume --columns n,text,row --row-index-name row --schema-overrides n=UInt8 --lists always "
    "--infer-schema-length 10000 --compression snappy --row-group-size 2"
)
# Git keeps no times, and a plan recognises its files by them, so recorded files get this one.
MODIFIED = 1_700_000_000
SPECIAL_METHODS = {
    "__init__",
    "__iter__",
    "__arrow_c_stream__",
    "__len__",
    "__getitem__",
    "__getitems__",
    "_repr_html_",
}


def python_surface():
    yield from module_surface(sf)
    try:
        import shardframe.ray
    except ImportError:
        return
    yield from module_surface(shardframe.ray)


def module_surface(module):
    for name in module.__all__:
        path, item = f"{module.__name__}.{name}", getattr(module, name)
        yield path
        if inspect.isclass(item):
            yield from class_surface(path, item)
        elif callable(item):
            yield from function_surface(path, item)


def class_surface(path, cls):
    yield from (f"{path} is a {base.__name__}" for base in cls.__mro__[1:] if not base.__name__.startswith("_"))
    if dataclasses.is_dataclass(cls):
        yield from (f"{path}.{field.name}" for field in dataclasses.fields(cls))
    for name, member in vars(cls).items():
        if not name.startswith("_") or name in SPECIAL_METHODS:
            yield f"{path}.{name}"
            if inspect.isfunction(member):
                yield from function_surface(f"{path}.{name}", member)


def function_surface(path, function):
    try:
        hints = typing.get_type_hints(function, localns={"Unpack": typing_extensions.Unpack})
    except NameError:
        # Some annotations name types that are imported only for the type checker.
        hints = {}
    parameters = inspect.signature(function).parameters.values()
    required = [each.name for each in parameters if each.default is each.empty and "*" not in str(each)[:1]]
    yield f"{path} needs only {required}"
    for position, parameter in enumerate(parameters):
        if parameter.kind is parameter.VAR_KEYWORD:
            for options in typing.get_args(hints.get(parameter.name)):
                for name, hint in typing.get_type_hints(options).items():
                    yield from keyword_surface(path, name, hint)
            continue
        yield from keyword_surface(path, parameter.name, hints.get(parameter.name))
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{path}({parameter.name}) is argument {position}"
        if parameter.default is not parameter.empty:
            yield f"{path}({parameter.name}) defaults to {parameter.default!r}"


def keyword_surface(path, name, hint):
    yield f"{path}({name})"
    for member in (hint, *typing.get_args(hint)):
        if typing.get_origin(member) is typing.Literal:
            yield from (f"{path}({name}) takes {value!r}" for value in typing.get_args(member))


def help_of(*verb):
    command = [sys.executable, "-m", "shardframe", *verb, "--help"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def cli_surface():
    commands = help_of().split("Commands:")[1].split("\n\n")[0]
    for verb in set(re.findall(r"^  (\w+)", commands, re.MULTILINE)) - {"help"}:
        yield verb
        # A line of a description may start with a flag too, but is indented further.
        flag = r"^ {2,6}(?:(-\w), )?(--[\w-]+)( <|\[=<)?(.*?)(?=^ {2,6}(?:-\w, )?--|\Z)"
        for short, name, value, text in re.findall(flag, help_of(verb), re.MULTILINE | re.DOTALL):
            yield f"{verb} {name} {'takes a value' if value else 'is a switch'}"
            if short:
                yield f"{verb} {name} is {short}"
            for default in re.findall(r"\[default: ([^]]*)\]", " ".join(text.split())):
                yield f"{verb} {name} defaults to {default}"
