"""Reports on files."""

import dataclasses
import json
from typing import TYPE_CHECKING

from shardframe import _native
from shardframe._options import Compression, FormatOptions, SchemaFile, SourceOptions, check_names, to_json
from shardframe._sources import Source, to_native

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclasses.dataclass(frozen=True, kw_only=True)
class FileReport:
    """One file. `bytes` is its size as stored, or None for a pipe."""

    path: str
    compression: str
    bytes: int | None
    records: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class FeatureReport:
    """One column.

    Attributes:
        dtype: The type of the column, as text.
        kinds: How the values are stored. More than one kind is a conflict that a scan refuses.
        present: The records that have it.
        min_length: The fewest values in a record; for a feature list steps, and for raw records bytes.
        max_length: The most values in a record, counted the same way.
        shape: For an array, its shape in the first file that has it.
        sample: The start of the first value.
    """

    name: str
    dtype: str
    kinds: list[str]
    present: int
    min_length: int | None
    max_length: int | None
    shape: list[int] | None
    sample: str | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class FieldOutline:
    """One field of a protobuf message whose descriptor is not known.

    Attributes:
        path: The numbers of the fields from the record down to this one, as in "3.1".
        wire_type: "varint", "fixed32", "fixed64", "delimited" or "group".
        sample: A value, or a guess at what the values are.
    """

    path: str
    wire_type: str
    is_repeated: bool
    sample: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Report:
    """What `inspect` finds, and `shardframe inspect --json` prints.

    Attributes:
        outline: If raw records are protobuf messages, the fields that the first few have. `message` reads them.
    """

    format: str
    record_type: str | None
    records: int
    files: list[FileReport]
    features: list[FeatureReport]
    outline: list[FieldOutline] = dataclasses.field(default_factory=list)


class _InspectOptions(SourceOptions, FormatOptions, total=False):
    compression: Compression


def inspect(
    source: Source, *, count: bool = False, save_schema: SchemaFile | None = None, **options: "Unpack[_InspectOptions]"
) -> Report:
    """Describes files and their columns, from every record of a TFRecord file or the headers of arrays.

    Args:
        count: Only count the records. Of a plain TFRecord file that reads just the lengths.
        save_schema: Save the schema of TFRecord files here. A read takes the path as its `schema`.
    """
    check_names("inspect", options, _InspectOptions)
    report = json.loads(_native.inspect(to_native(source), to_json(options), count, save_schema))
    report["files"] = [FileReport(**file) for file in report["files"]]
    report["features"] = [FeatureReport(**feature) for feature in report["features"]]
    report["outline"] = [FieldOutline(**field) for field in report.get("outline", [])]
    return Report(**report)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Fault:
    """Damage, or something missing. `offset` counts bytes after decompression."""

    file: str | None
    record: int | None
    offset: int | None
    message: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Verification:
    """What `verify` finds: how many files it checked, their intact records, and every fault."""

    files: int
    records: int
    faults: list[Fault]

    @property
    def ok(self) -> bool:
        return not self.faults


class _VerifyOptions(_InspectOptions, total=False):
    hive_partitioning: bool | None


def verify(source: Source, **options: "Unpack[_VerifyOptions]") -> Verification:
    """Reads every file to its end, and lists all damage and missing shards.

    It takes the options of a read, and checks every record whatever `verify_crc` and `on_corrupt` say.
    """
    check_names("verify", options, _VerifyOptions)
    result = json.loads(_native.verify(to_native(source), to_json(options)))
    return Verification(**result | {"faults": [Fault(**fault) for fault in result["faults"]]})
