"""Turns the ways to name a protobuf message into options for the native module."""

import base64
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias


class MessageClass(Protocol):
    """A class that protoc generated, such as `music_pb2.NoteSequence`."""

    @property
    def DESCRIPTOR(self) -> Any: ...


Message: TypeAlias = str | MessageClass
Folder: TypeAlias = str | os.PathLike[str]
Descriptor: TypeAlias = Folder | bytes | Sequence[Folder | bytes]


def message_options(options: Mapping[str, Any]) -> dict[str, object]:
    """Returns `message`, `descriptor` and `include_paths` as JSON holds them, as far as they are given."""
    message, descriptors = options.get("message"), _as_list(options.get("descriptor"))
    if message is not None and not isinstance(message, str):
        described = getattr(message, "DESCRIPTOR", message)
        if not hasattr(described, "fields_by_name"):
            raise TypeError(f"message is a name or a protobuf message class, not {message!r}")
        message = described.full_name
        descriptors.insert(0, _descriptor_set(described))
    plain = {
        "message": message,
        "descriptor": [_descriptor(each) for each in descriptors] or None,
        "include_paths": [os.fsdecode(folder) for folder in _as_list(options.get("include_paths"))] or None,
    }
    return {name: value for name, value in plain.items() if value is not None}


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray | memoryview | Mapping)
    return list(value) if is_many else [value]


def _descriptor(descriptor: Any) -> object:
    if hasattr(descriptor, "SerializeToString"):
        descriptor = descriptor.SerializeToString()
    if isinstance(descriptor, bytes | bytearray | memoryview):
        return {"base64": base64.b64encode(descriptor).decode()}
    # A mapping is a descriptor that the native module has loaded already.
    return descriptor if isinstance(descriptor, Mapping) else os.fsdecode(descriptor)


def _descriptor_set(root: Any) -> bytes:
    """Serializes the files that define a message, its imports, and the extensions that its pool knows of."""
    from google.protobuf import descriptor_pb2

    files, seen, messages = [root.file], set(), [root]
    while messages:
        message = messages.pop()
        if message.full_name not in seen:
            seen.add(message.full_name)
            extensions = message.file.pool.FindAllExtensions(message)
            files += [extension.file for extension in extensions]
            messages += [field.message_type for field in [*message.fields, *extensions] if field.message_type]
    by_name = {}
    while files:
        file = files.pop()
        if file.name not in by_name:
            by_name[file.name] = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
            files += file.dependencies
    serialized: bytes = descriptor_pb2.FileDescriptorSet(file=by_name.values()).SerializeToString()
    return serialized
