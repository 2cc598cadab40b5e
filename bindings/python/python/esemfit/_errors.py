"""The exception and warning classes. The native module selects them by name."""

import inspect
import warnings


class EsemError(Exception):
    """The base class of the package's exceptions. The message names the cause and the remedy."""


class ArgumentError(EsemError, TypeError, ValueError):
    """An argument is unknown, has the wrong type, is out of range, or is incompatible with another."""


class ModelSyntaxError(EsemError, ValueError):
    """The model text is not valid syntax."""


class ModelError(EsemError, ValueError):
    """The model cannot be fitted or rotated as specified."""


class DataError(EsemError, ValueError):
    """The data cannot be read, or cannot support the analysis."""


class SimulationError(EsemError, ValueError):
    """A population cannot be simulated, or a study cannot be run or merged."""


class ConvergenceError(EsemError, RuntimeError):
    """The requested result requires a converged fit."""


class NotFoundError(EsemError, LookupError):
    """A name matches no fit index, parameter, group or other item."""


class FileError(EsemError, OSError):
    """A file cannot be read or written."""


class EsemWarning(UserWarning):
    """The base class of the package's warnings, each of which qualifies a result."""


class ConvergenceWarning(EsemWarning):
    """A warning of a call in which a model did not converge."""


class InadmissibleWarning(EsemWarning):
    """A solution is inadmissible, as when a variance is negative."""


def issue_warning(message: str, category: type[EsemWarning] = EsemWarning) -> None:
    """Issue a warning that is attributed to the nearest caller outside the package."""
    frame = inspect.currentframe()
    stack_level = 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
        stack_level += 1
    warnings.warn(message, category, stacklevel=stack_level)
