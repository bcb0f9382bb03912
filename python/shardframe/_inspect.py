"""Reports on files."""

import dataclasses
import json
import shutil

from shardframe import _native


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
        min_bytes: The size of the smallest value of bytes or text.
        max_bytes: The size of the largest.
        content: What values of bytes hold, if that is recognized, as in "JPEG" or "TensorProto Float32 (?, 3)".
    """

    name: str
    dtype: str
    kinds: list[str]
    present: int
    min_length: int | None
    max_length: int | None
    shape: list[int] | None
    sample: str | None
    min_bytes: int | None = None
    max_bytes: int | None = None
    content: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class SplitReport:
    """One split of a dataset, with the counts of its files and of their records."""

    name: str
    files: int
    records: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class PartitionReport:
    """One key of hive folders, with the count of its distinct values and the first few of them."""

    name: str
    dtype: str
    values: int
    sample: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class LogReport:
    """The count of the summaries that one run has logged under one tag."""

    run: str
    kind: str
    tag: str
    count: int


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


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    """What `inspect` finds. It prints as the table of `shardframe inspect`, and a notebook shows it with charts.

    Attributes:
        is_partial: `n_rows` has ended the inspection, so the counts are only those of the rows that were read.
        outline: If raw records are protobuf messages, the fields that the first few have. `message` reads them.
    """

    format: str
    record_type: str | None
    records: int
    files: list[FileReport]
    features: list[FeatureReport]
    outline: list[FieldOutline] = dataclasses.field(default_factory=list)
    is_partial: bool = False
    splits: list[SplitReport] = dataclasses.field(default_factory=list)
    partitions: list[PartitionReport] = dataclasses.field(default_factory=list)
    logs: list[LogReport] = dataclasses.field(default_factory=list)

    def to_html(self) -> str:
        """Returns a page that needs no network, with charts and pictures. It reads all rows, or `n_rows`."""
        page = self._render(is_page=True)
        if page is None:
            raise ValueError("a copy of a report does not know its files; inspect them again")
        return page

    def _repr_html_(self) -> str | None:
        return self._render(is_page=False)

    def _render(self, *, is_page: bool) -> str | None:
        scan: tuple[list[str | bytes], str] | None = vars(self).get("_scan")
        return scan and _native.report_to_html(json.dumps(dataclasses.asdict(self)), *scan, is_page)

    def __repr__(self) -> str:
        return _native.report_to_text(
            json.dumps(dataclasses.asdict(self)), shutil.get_terminal_size((0, 0)).columns or None
        )

    def __getstate__(self) -> dict[str, object]:
        # The options of the scan may hold secrets.
        return {name: value for name, value in vars(self).items() if name != "_scan"}


_PARTS = {
    "files": FileReport,
    "features": FeatureReport,
    "outline": FieldOutline,
    "splits": SplitReport,
    "partitions": PartitionReport,
    "logs": LogReport,
}


def parse_report(text: str, scan: tuple[list[str | bytes], str]) -> Report:
    """`scan` has the sources and the options, from which a page reads the rows."""
    found = json.loads(text)
    for name, part in _PARTS.items():
        found[name] = [part(**each) for each in found.get(name, [])]
    report = Report(**found)
    vars(report)["_scan"] = scan
    return report


@dataclasses.dataclass(frozen=True, kw_only=True)
class Fault:
    """Damage, something missing, or a difference from another dataset.

    Attributes:
        offset: It counts bytes after decompression.
        column: The flat column that differs. `record` then counts over all files.
    """

    file: str | None
    record: int | None
    offset: int | None
    message: str
    column: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Verification:
    """What `verify` finds: how many files it checked, their intact records, and every fault.

    Attributes:
        against_records: After a comparison, the rows of the other dataset.
        differing_records: After a comparison, the rows that both have and that differ. The first of them are faults.
    """

    files: int
    records: int
    faults: list[Fault]
    against_records: int | None = None
    differing_records: int | None = None

    @property
    def ok(self) -> bool:
        return not self.faults
