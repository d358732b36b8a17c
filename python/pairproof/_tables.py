"""Records in memory, saved as JSON Lines."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ._program import Error
from ._values import plain

ACCEPTED = "pass a path, a list of dicts, a data frame or one split of a data set"


def save_table(table: Any, name: str, folder: Path, image_field: str | None) -> Path:
    path = folder / f"{name}.jsonl"
    # Half of a surrogate pair has no UTF-8 form, and Python's escape for it is JSON's too.
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        for number, row in enumerate(_rows(table, name), 1):
            if not isinstance(row, Mapping):
                raise Error(f"{name}: row {number} is a `{type(row).__name__}`", ACCEPTED)
            row = dict(row)
            # An image's path would count from this file.
            if isinstance(row.get(image_field), str | os.PathLike):
                row[image_field] = os.path.abspath(row[image_field])
            try:
                print(json.dumps(row, ensure_ascii=False, default=plain), file=file)
            except (TypeError, ValueError, RecursionError) as cause:
                hint = "convert that column, or leave it out"
                raise Error(f"{name}: row {number}: {cause}", hint) from None
    return path


def _rows(table: Any, name: str) -> Iterable[Any]:
    if hasattr(table, "iloc"):
        is_series = table.ndim == 1
        return _pandas_rows(table.to_frame(table.name or "score") if is_series else table, name)
    # Polars, and Arrow
    for method in ["to_dicts", "to_pylist"]:
        if hasattr(table, method):
            rows: Iterable[Any] = getattr(table, method)()
            return rows
    if isinstance(table, Mapping | bytes) or not isinstance(table, Iterable):
        raise Error(f"{name}: a `{type(table).__name__}` is no table", ACCEPTED)
    return table


def _pandas_rows(frame: Any, name: str) -> Iterable[Any]:
    # An index of numbers may be only the rows' positions.
    if frame.index.inferred_type == "string" and not frame.index.name and "id" not in frame.columns:
        frame = frame.rename_axis("id")
    named = [level for level in frame.index.names if level and level not in frame.columns]
    if named:
        frame = frame.reset_index(named)
    if not frame.columns.is_unique:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise Error(f"{name}: two columns are called `{twice}`", "rename or drop one")
    rows: Iterable[Any] = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return rows
