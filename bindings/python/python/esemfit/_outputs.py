"""The constructors that the native module calls for tables and matrices."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Column: TypeAlias = tuple[str, str, list[Any]]
"""A column's name, the name of its type, and its values with `None` for an undefined one."""


def create_frame(columns: list[Column]) -> pd.DataFrame:
    """Return a frame. An integer or Boolean column has a nullable dtype only if a value is undefined."""
    arrays = {index: _create_array(kind, values) for index, (_, kind, values) in enumerate(columns)}
    frame = pd.DataFrame(arrays, copy=False)
    frame.columns = pd.Index([name for name, _, _ in columns])
    return frame


def _create_array(kind: str, values: list[Any]) -> Any:
    match kind:
        case "number":
            return np.array(values, dtype=np.float64)
        case "integer":
            return pd.array(values, dtype="Int64") if None in values else np.array(values, dtype=np.int64)
        case "bool":
            return pd.array(values, dtype="boolean") if None in values else np.array(values, dtype=np.bool_)
        case "text":
            return pd.array(values, dtype="str")
        case _:
            return np.fromiter(values, dtype=object, count=len(values))


def create_records(columns: list[Column]) -> list[dict[str, Any]]:
    """Return a dictionary for each row."""
    names = [name for name, _, _ in columns]
    rows = zip(*(values for _, _, values in columns), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]


def create_matrix(rows: list[str], columns: list[str], column_major_values: list[float]) -> pd.DataFrame:
    """Return a frame that is indexed by `rows`."""
    values = np.array(column_major_values).reshape((len(rows), len(columns)), order="F")
    return pd.DataFrame(values, index=rows, columns=columns)
