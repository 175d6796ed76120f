"""Signal processing on every GPU of this host, for arrays of NumPy, CuPy and PyTorch.

>>> y = gpudsp.run("decimate factor=10 | psd size=1024 | db", x, rate=2.4e6, center=98.5e6)
>>> y.coords["freq"][y[0].argmax()]

The functions here use one client for the whole process, which connects when it is first needed.
"""

import functools
import inspect
import os
import threading
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from .address import DEFAULT
from .client import Client
from .errors import Error, InputError, ResultWarning
from .gpu_arrays import GpuArray
from .job import Job
from .live import Source
from .plans import Plan
from .result import Axis, Description, Signal
from .stream import Stream

__all__ = ["Axis", "Client", "Description", "Error", "GpuArray", "InputError", "Job", "Plan", "ResultWarning", "Signal"]
__all__ += ["Source", "Stream", "default_client", "empty", "plan", "run", "source", "sources", "status"]

_P = ParamSpec("_P")
_T = TypeVar("_T")

_default: Client | None = None
_default_lock = threading.Lock()


def default_client() -> Client:
    """The process's own client. One that was closed, or whose daemon has gone, is replaced."""
    global _default
    with _default_lock:
        if _default is None or not _default.is_connected():
            _default = Client._at(DEFAULT)
        return _default


def _forget_default() -> None:
    global _default, _default_lock
    _default, _default_lock = None, threading.Lock()


def _with_default(method: Callable[Concatenate[Client, _P], _T]) -> Callable[_P, _T]:
    @functools.wraps(method)
    def function(*arguments: _P.args, **options: _P.kwargs) -> _T:
        return method(default_client(), *arguments, **options)

    signature = inspect.signature(method)
    function.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])  # type: ignore[attr-defined]
    function.__module__, function.__qualname__ = __name__, method.__name__
    return function


os.register_at_fork(after_in_child=_forget_default)

run = _with_default(Client.run)
plan = _with_default(Client.plan)
empty = _with_default(Client.empty)
source = _with_default(Client.source)
sources = _with_default(Client.sources)
status = _with_default(Client.status)
