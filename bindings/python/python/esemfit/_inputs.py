"""The conversion of data to copies that the native module reads and that can be pickled."""

import numbers
import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ._errors import ArgumentError

if TYPE_CHECKING:
    import polars as pl

FilePath: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = (
    "pd.DataFrame | pl.DataFrame | NDArray[Any] | Mapping[str, ArrayLike] | Moments | Mapping[str, Moments] | FilePath"
)

Categorical: TypeAlias = tuple[NDArray[np.int64], list[str], bool]
"""Each row's index of a level (negative if missing), the levels, and whether they are ordered."""

ColumnValues: TypeAlias = NDArray[np.float64] | list[str | None] | Categorical | None
"""Numbers, text, a categorical, or `None` for a column that is not required or has an unsupported type."""

Columns: TypeAlias = list[tuple[str, ColumnValues]]
Summary: TypeAlias = tuple[list[str], NDArray[np.float64], int, list[float] | None]
ConvertedData: TypeAlias = Columns | dict[str, Summary] | Path

_NUMERIC_KINDS = "fiub"
_TEXT_KINDS = "OUST"


@dataclass(frozen=True, eq=False)
class Moments:
    """A covariance or correlation matrix as data. For several groups, pass a mapping from each label to its moments.

    Attributes:
        covariance: A square frame, or an array whose variables the option `names` lists. The divisor is `n` - 1.
        n: The number of cases.
        means: The mean of each variable: a pandas series, which is matched by name, or values in the matrix's order.

    Examples:
        >>> items = data.loc[:, "x1":"x9"]
        >>> esemfit.fit(cfa, esemfit.Moments(items.cov(), n=301)).indices["df"]
        24
    """

    covariance: "pd.DataFrame | pl.DataFrame | ArrayLike"
    n: int
    means: ArrayLike | None = None


def is_polars_frame(value: object) -> "TypeGuard[pl.DataFrame]":
    """Return whether `value` is a Polars frame, without importing Polars."""
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(value, polars.DataFrame)


def is_path(value: object) -> TypeGuard[FilePath]:
    """Return whether `value`, as data, denotes a file."""
    return isinstance(value, str | os.PathLike)


def convert_path(path: FilePath) -> Path:
    """Return `path` such that the library does not take it for standard input."""
    converted = Path(path)
    return converted.absolute() if converted == Path("-") else converted


def convert_data(data: object, required: Collection[str] | None, names: Sequence[str] | None) -> ConvertedData:
    """Copy the `required` columns of `data`, or all if that is `None`. `names` labels the columns of an array."""
    if is_path(data):
        return convert_path(data)
    if isinstance(data, Moments):
        return {"": _convert_moments(data, names)}
    if isinstance(data, Mapping) and data and all(isinstance(group, Moments) for group in data.values()):
        return {str(label): _convert_moments(group, names) for label, group in data.items()}
    return convert_columns(data, required, names, "data")


def convert_columns(
    table: object, required: Collection[str] | None, names: Sequence[str] | None, argument: str
) -> Columns:
    """Copy the `required` columns of `table`. Errors name it as `argument`."""
    labels, convert_column = _inspect_table(table, names, argument)
    # A name that is absent may be a range or a variant spelling, which the library resolves among all columns.
    selected = set(labels if required is None or not set(required).issubset(labels) else required)
    return [(label, convert_column(index) if label in selected else None) for index, label in enumerate(labels)]


def _inspect_table(
    table: object, names: Sequence[str] | None, argument: str
) -> tuple[list[str], Callable[[int], ColumnValues]]:
    """Return the labels of the columns, and a function that converts the column at an index."""
    if isinstance(table, np.ndarray) and table.dtype.names is None:
        if table.ndim != 2:
            raise ArgumentError(f"`{argument}`: expected an array with 2 dimensions, got {table.ndim}")
        labels = _validate_names(names, table.shape[1])
        matrix = table.A if isinstance(table, np.matrix) else table
        return labels, lambda index: _convert_array(matrix[:, index])
    if names is not None:
        raise ArgumentError("`names`: this option requires an array or a file without column names")
    if isinstance(table, pd.DataFrame):
        labels = [str(label) for label in table.columns.tolist()]
        # The public accessor builds a series, which for nine columns takes longer than a fit.
        get_array = getattr(table, "_get_column_array", lambda index: table.iloc[:, index].array)
        return labels, lambda index: _convert_array(get_array(index))
    if is_polars_frame(table):
        return table.columns, lambda index: _convert_polars_series(table.to_series(index))
    if isinstance(table, np.ndarray) and table.dtype.names is not None:
        return _inspect_table({name: table[name] for name in table.dtype.names}, None, argument)
    if isinstance(table, Mapping):
        labels = [str(label) for label in table]
        columns = list(table.values())
        return labels, lambda index: _convert_sequence(columns[index], labels[index])
    raise ArgumentError(
        f"`{argument}`: expected a pandas or Polars DataFrame, a NumPy array, a mapping of columns or a path, "
        f"got {type(table).__name__}"
    )


def _validate_names(names: Sequence[str] | None, column_count: int) -> list[str]:
    if names is None or isinstance(names, str) or not isinstance(names, Collection) or len(names) != column_count:
        raise ArgumentError(f"`names`: expected a list with a name for each of the array's {column_count} columns")
    return [str(name) for name in names]


def _convert_sequence(values: Any, label: str) -> ColumnValues:
    if not pd.api.types.is_list_like(values, allow_sets=False) or getattr(values, "ndim", 1) != 1:
        raise ArgumentError(f"column `{label}`: expected a one-dimensional sequence, got {type(values).__name__}")
    polars = sys.modules.get("polars")
    if polars is not None and isinstance(values, polars.Series):
        return _convert_polars_series(values)
    return _convert_array(values if isinstance(values, np.ndarray) else pd.Series(values).array)


def _convert_array(values: Any) -> ColumnValues:
    """Convert a one-dimensional NumPy array or a pandas extension array."""
    kind = values.dtype.kind
    if type(values) is np.ndarray and kind in _NUMERIC_KINDS:
        return values.astype(np.float64)
    if isinstance(values, np.ma.MaskedArray):
        return _convert_array(np.array(values.tolist(), dtype=object))
    if isinstance(values, pd.Categorical):
        levels = [_format_value(level) for level in values.categories]
        return values.codes.astype(np.int64), levels, bool(values.ordered)
    if kind in _NUMERIC_KINDS:
        return np.array(pd.array(values).to_numpy(dtype=np.float64, na_value=np.nan))
    if kind in _TEXT_KINDS:
        return _convert_objects(np.asarray(values, dtype=object))
    return None


def _convert_objects(values: NDArray[np.object_]) -> ColumnValues:
    """Return numbers if every value that is present is a number, and otherwise text."""
    items = [None if is_missing else item for item, is_missing in zip(values, pd.isna(values), strict=True)]
    if all(item is None or isinstance(item, numbers.Real | Decimal | np.bool_) for item in items):
        return np.array(items, dtype=np.float64)
    return [None if item is None else _format_value(item) for item in items]


def _format_value(value: object) -> str:
    """Return the text of a value. An integral float has no decimal point, as in a numeric column."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def _convert_polars_series(series: "pl.Series") -> ColumnValues:
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.Float64, pl.Int64):
        return series.to_numpy().astype(np.float64)
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return series.cast(pl.Float64).to_numpy().astype(np.float64)
    if isinstance(dtype, pl.Enum):
        return series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy().copy(), list(dtype.categories), True
    if dtype in (pl.String, pl.Categorical):
        return series.to_list()
    return None


def convert_matrix(matrix: object, argument: str) -> tuple[list[str] | None, list[str] | None, NDArray[np.float64]]:
    """Return the row names, column names and numbers of `matrix`. A leading column of text holds the row names."""
    if is_polars_frame(matrix):
        matrix = pd.DataFrame(matrix.to_dict(as_series=False))
    try:
        if not isinstance(matrix, pd.DataFrame):
            return None, None, np.array(matrix, dtype=np.float64)
        if matrix.columns.size > 0 and pd.api.types.is_string_dtype(matrix.iloc[:, 0]):
            matrix = matrix.set_index(matrix.columns[0])
        values = np.array(matrix.to_numpy(dtype=np.float64, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"`{argument}`: expected a matrix of numbers: {error}") from None
    rows = None if isinstance(matrix.index, pd.RangeIndex) else [str(label) for label in matrix.index]
    return rows, [str(label) for label in matrix.columns], values


def _convert_moments(moments: Moments, names: Sequence[str] | None) -> Summary:
    rows, columns, covariance = convert_matrix(moments.covariance, "covariance")
    if covariance.ndim != 2 or covariance.shape[0] != covariance.shape[1]:
        raise ArgumentError(f"`covariance`: expected a square matrix, got the shape {covariance.shape}")
    if columns is None or names is not None:
        columns = _validate_names(names, len(covariance))
    elif rows is not None and rows != columns:
        raise ArgumentError("`covariance`: the rows and columns must have the same names in the same order")
    if not isinstance(moments.n, int | np.integer) or not 0 <= moments.n <= sys.maxsize:
        raise ArgumentError(f"`n`: expected the number of cases as a non-negative integer, got {moments.n!r}")
    means = None
    if moments.means is not None:
        aligned = moments.means.reindex(columns) if isinstance(moments.means, pd.Series) else moments.means
        means = convert_matrix(aligned, "means")[2].ravel().tolist()
    return columns, covariance, int(moments.n), means
