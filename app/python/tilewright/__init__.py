"""Finds, checks and runs GPU matrix multiplication kernels. docs/python.md is the manual."""

from tilewright import _core, weights
from tilewright.errors import (
    Diagnostic,
    Error,
    Interrupted,
    MissingError,
    RefusedError,
    WrongResultError,
)
from tilewright.kernel import Kernel, load
from tilewright.models import LayerReport, Report, optimize
from tilewright.results import Check, Measurement, Sweep
from tilewright.schedule import Schedule
from tilewright.tuning import tune

__version__ = _core.version

__all__ = [
    "Check",
    "Diagnostic",
    "Error",
    "Interrupted",
    "Kernel",
    "LayerReport",
    "Measurement",
    "MissingError",
    "RefusedError",
    "Report",
    "Schedule",
    "Sweep",
    "WrongResultError",
    "load",
    "optimize",
    "tune",
    "weights",
]
