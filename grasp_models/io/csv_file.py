"""Named columns from and to CSV, through Arrow.

The header is the first line that names the wanted columns, which also settles the separator. Header case
and spaces, a title above it, empty rows, summary rows and decimal commas make no difference.
"""

import csv
import io
import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from grasp_models.errors import TableError
from grasp_models.io.files import PathArg, atomic_path
from grasp_models.io.summary_rows import may_hold_summary, summary_rows

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 4 << 30
_SEPARATORS = ",;\t|"
_HEADER_LINES = 100
_UNIT = re.compile(r"\s*[(\[](m|rad)[)\]]$")
_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"} | dict.fromkeys(
    ["", "-", "na", "n/a", "#n/a", "null", "none"], "nan"
)


def _canonical(name: str) -> str:
    name = re.sub(r"[\s_.-]+", "_", _UNIT.sub("", name.strip(" \t#\"'").lower()))
    return re.sub(r"^finger(\d)$", r"finger_\1", name)


class CsvFile:
    """A CSV file whose header has been found among the `known` column names."""

    def __init__(self, path: PathArg, known: Collection[str]) -> None:
        self.path = path
        if not Path(path).is_file():
            raise TableError(f"{path}: no such file")
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise TableError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 30} GB; split it")
        try:
            with open(path, encoding="utf-8-sig") as file:
                lines = [line for _ in range(_HEADER_LINES) if (line := file.readline(1 << 16))]
        except UnicodeDecodeError:
            raise TableError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from None
        if not "".join(lines).strip():
            raise TableError(f"{path}: the file is empty")
        headers = [
            (
                [_canonical(cell) for cell in next(csv.reader([line.replace("\0", "")], delimiter=mark))],
                mark,
                row,
            )
            for row, line in enumerate(lines)
            for mark in _SEPARATORS
        ]
        self.names, self._separator, self._header = max(headers, key=lambda h: len(set(h[0]) & set(known)))
        self._rows: np.ndarray | None = None  # which parsed rows were kept
        self._mended: bytes | None = None  # the content with its summary rows made empty, if it has any

    def has(self, names: Sequence[str]) -> bool:
        return set(names) <= set(self.names)

    def read(self, numbers: Sequence[str], texts: Sequence[str] = ()) -> dict[str, np.ndarray]:
        """Columns by name: float64 with NaN for an empty cell, or strings."""
        wanted = [*numbers, *texts]
        place = f"{self.path}, line {self._header + 1}"
        if missing := [name for name in wanted if name not in self.names]:
            found = ", ".join(self.names)[:200]
            raise TableError(f"{place}: no column {', '.join(missing)}; the header has: {found}")
        if twice := [name for name in wanted if self.names.count(name) > 1]:
            raise TableError(f"{place}: the column {twice[0]} appears twice; remove one")
        if len(self.names) > len(numbers):  # a label in a column of numbers shows by itself
            self._leave_out_summaries()
        self._check_has_rows()
        try:
            table = self._parse({**dict.fromkeys(numbers, pa.float64()), **dict.fromkeys(texts, pa.string())})
            columns = {name: _to_numpy(table[name]) for name in numbers}
        except pa.ArrowInvalid:  # not plain numbers: the slower way mends or names each cell
            self._leave_out_summaries()
            self._check_has_rows()
            table = self._parse_as_text(wanted)
            columns = {name: self._to_numbers(name, table[name]) for name in numbers}
        for name in texts:  # as objects: NumPy's own strings would all be as wide as the longest
            columns[name] = np.array([cell.strip() for cell in table[name].to_pylist()], dtype=object)
        return self._without_empty_rows(columns, numbers)

    def error(self, row: int, cause: str) -> TableError:
        """An error that names the line of a row returned by `read`."""
        index = row if self._rows is None else int(self._rows[row])
        whole = (line for line, cells in self._records() if len(cells) == len(self.names))
        return TableError(f"{self.path}, line {next(islice(whole, index, None), '?')}: {cause}")

    def _check_has_rows(self) -> None:
        if not any(any(cells) for _, cells in self._records()):
            raise TableError(f"{self.path}, line {self._header + 1}: the table has a header but no rows")

    def _leave_out_summaries(self) -> None:
        if self._mended is not None:
            return
        content = Path(self.path).read_bytes()
        if not may_hold_summary(content) or not (labels := summary_rows(self._records())):
            return
        lines, start = content.splitlines(keepends=True), self._header + 1
        for end, _ in self._records():  # a row may span lines
            if end in labels:
                lines[start:end] = [b"\r\n"] * (end - start)
            start = end
        self._mended = b"".join(lines)
        line, label = min(labels.items())
        more = f", as are {len(labels) - 1} more" if len(labels) > 1 else ""
        log.warning("%s, line %d: the row %r is left out as a summary%s", self.path, line, label[:40], more)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        with (
            open(self.path, "rb") if self._mended is None else io.BytesIO(self._mended) as raw,
            io.TextIOWrapper(raw, encoding="utf-8-sig", errors="replace", newline="") as file,
        ):
            reader = csv.reader(islice(file, self._header + 1, None), delimiter=self._separator)
            try:
                for cells in reader:
                    yield reader.line_num + self._header + 1, [cell.strip() for cell in cells]
            except csv.Error as error:
                raise TableError(f"{self.path}, line {reader.line_num + self._header + 1}: {error}") from None

    def _parse(self, types: Mapping[str, pa.DataType], *, ragged: bool = False) -> pa.Table:
        """`ragged` skips empty rows of any length, on one thread: Arrow's own may outlive the interpreter."""

        def skip_if_empty(row: arrow_csv.InvalidRow) -> str:
            return "error" if row.text.strip(f' \t"{self._separator}') else "skip"

        return arrow_csv.read_csv(
            pa.OSFile(str(self.path)) if self._mended is None else pa.BufferReader(self._mended),
            arrow_csv.ReadOptions(
                skip_rows=self._header + 1, column_names=self.names, use_threads=not ragged
            ),
            arrow_csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                invalid_row_handler=skip_if_empty if ragged else None,
            ),
            arrow_csv.ConvertOptions(column_types=types, include_columns=list(types)),
        )

    def _parse_as_text(self, names: Sequence[str]) -> pa.Table:
        try:
            return self._parse(dict.fromkeys(names, pa.string()), ragged=True)
        except pa.ArrowInvalid as error:
            for line, cells in self._records():
                if any(cells) and len(cells) != len(self.names):
                    cause = f"{len(cells)} cells, but the header has {len(self.names)}"
                    raise TableError(f"{self.path}, line {line}: {cause}") from None
            raise TableError(f"{self.path}: {' '.join(str(error).split())}") from None

    def _to_numbers(self, name: str, cells: pa.ChunkedArray) -> np.ndarray:
        import pyarrow.compute as pc  # slow to import, and clean files do without it

        text = pc.utf8_lower(pc.utf8_trim(cells, " \t\"'\u00a0"))
        text = pc.replace_substring(pc.replace_substring(text, ",", "."), "\u2212", "-")
        words = pc.take(pa.array(list(_WORDS.values())), pc.index_in(text, pa.array(list(_WORDS))))
        text = pc.coalesce(words, text)
        readable = pc.match_substring_regex(text, r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)$")
        if (row := pc.index(readable, False).as_py()) >= 0:
            raise self.error(row, f"{name} is {cells[row].as_py()[:40]!r}, which is not a number")
        return _to_numpy(pc.cast(text, pa.float64()))

    def _without_empty_rows(
        self, columns: dict[str, np.ndarray], numbers: Sequence[str]
    ) -> dict[str, np.ndarray]:
        empty = np.logical_and.reduce([np.isnan(columns[name]) for name in numbers])
        if not empty.any():
            return columns
        blank = np.array([not any(cells) for _, cells in self._records() if len(cells) == len(self.names)])
        self._rows = np.flatnonzero(~blank)
        return {name: column[self._rows] for name, column in columns.items()}


def _to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    """Through the buffer, because Arrow's own conversion imports pandas wherever that is installed."""
    array = (column.fill_null(np.nan) if column.null_count else column).combine_chunks()
    return np.frombuffer(array.buffers()[1], np.float64, len(array), 8 * array.offset)


def _to_arrow(column: np.ndarray) -> pa.Array:
    if column.dtype.kind in "USO":
        texts = [str(cell) for cell in column]
        return pa.array([f"'{text}" if re.match(r"(?!-\d+$)[=+\-@\t\r]", text) else text for text in texts])
    column = np.ascontiguousarray(column, np.uint8 if column.dtype == bool else None)
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), [None, pa.py_buffer(column)])


def write_csv(path: PathArg, columns: Mapping[str, np.ndarray | Sequence[object]]) -> None:
    """Write atomically. Booleans become 1 and 0, and text that a spreadsheet would run gets a leading '."""
    table = pa.Table.from_arrays(
        [_to_arrow(np.asarray(column)) for column in columns.values()], list(columns)
    )
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.write(f"{','.join(columns)}\n".encode())
        arrow_csv.write_csv(table, file, arrow_csv.WriteOptions(include_header=False, batch_size=8192))
