"""The path that every procedure takes: keywords and inputs to a native call, and its warnings back."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from . import _errors, _native
from ._errors import ArgumentError
from ._inputs import ConvertedData, Moments, convert_data, convert_matrix, is_path, is_polars_frame
from ._progress import track_progress

NamedInputs: TypeAlias = Sequence[tuple[str, Any]]
"""Names with syntax, paths, columns or `FitInput` objects."""


class FitInput:
    """An input that holds a native fit."""

    def _restore_native(self) -> _native.Fit:
        """Return the native fit, with the rows of its data if they are available."""
        raise NotImplementedError


@dataclass(frozen=True)
class CallRecord:
    """The converted arguments of a call. They determine its result, and can be pickled."""

    procedure: str
    keywords: list[tuple[str, str]]
    models: NamedInputs
    rivals: NamedInputs
    data: ConvertedData | None

    def select_options(self, names: Iterable[str]) -> dict[str, Any]:
        """Return those of the options `names` that the call specified."""
        keywords = dict(self.keywords)
        return {name: json.loads(keywords[name]) for name in names if name in keywords}

    def repeat(self) -> _native.Response:
        """Run the call again, without progress or warnings."""
        return _create_call(self.procedure, self.keywords, self.models, self.rivals).run(self.data, None)[0]


def run_procedure(
    procedure: str,
    options: Mapping[str, Any],
    models: NamedInputs = (),
    data: object = None,
    rivals: NamedInputs = (),
    *,
    issues_warnings: bool = True,
) -> tuple[_native.Response, CallRecord]:
    """Run `procedure`. The library validates every option that does not describe a Python object."""
    options = dict(options)
    progress = options.pop("progress", None)
    names = None
    if data is not None and not is_path(data):
        names = options.pop("names", None)
        if options.get("cov") is True:
            del options["cov"]
            data = Moments(data, options.pop("n", None))  # type: ignore[arg-type]
    keywords = [(name, _encode_option(name, value)) for name, value in options.items()]
    call = _create_call(procedure, keywords, models, rivals)
    converted = None if data is None else convert_data(data, call.list_columns(), names)
    with track_progress(progress) as on_progress:
        response, warnings = call.run(converted, on_progress)
    if issues_warnings:
        for class_name, message in warnings:
            _errors.issue_warning(message, getattr(_errors, class_name))
    return response, CallRecord(procedure, keywords, models, rivals, converted)


def _create_call(
    procedure: str, keywords: list[tuple[str, str]], models: NamedInputs, rivals: NamedInputs
) -> _native.Call:
    return _native.Call(procedure, keywords, _unwrap_fits(models), _unwrap_fits(rivals))


def _unwrap_fits(inputs: NamedInputs) -> NamedInputs:
    return [(name, value._restore_native() if isinstance(value, FitInput) else value) for name, value in inputs]


def _convert_to_json_type(value: object) -> object:
    """Return the equivalent of a `value` that the JSON encoder does not support."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, np.bool_ | np.integer | np.float32 | np.float16 | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if hasattr(value, "__len__") and isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"got {type(value).__name__}")


_ENCODER = json.JSONEncoder(allow_nan=False, default=_convert_to_json_type)


def _encode_option(name: str, value: object) -> str:
    if name == "target" and (isinstance(value, pd.DataFrame) or is_polars_frame(value)):
        items, factors, loadings = convert_matrix(value, name)
        return _native.encode_target(items or [], factors or [], loadings.T)
    try:
        return _ENCODER.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise ArgumentError(f"`{name}`: expected text, a finite number, a Boolean or a list of them; {error}") from None
