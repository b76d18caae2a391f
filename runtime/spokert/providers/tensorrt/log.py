"""Sends TensorRT's log to spokert's, and its errors into exceptions."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from spokert import logs
from spokert.errors import ExecutionError, SpokertError

logger = logs.logger.getChild("tensorrt")

_T = TypeVar("_T")
_LEVELS = {"VERBOSE": logging.DEBUG, "INFO": logging.INFO, "WARNING": logging.WARNING}
# TensorRT has one logger for the process and calls it from threads of its own, so an error cannot
# be traced to its caller. Each call that is under way gets a copy.
_listeners: dict[object, list[str]] = {}


@cache
def tensorrt_logger(trt: Any) -> Any:
    """It is never freed, because TensorRT keeps using the first logger that it was given."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        def log(self, severity: Any, message: str) -> None:
            level = _LEVELS.get(severity.name, logging.ERROR)
            if level == logging.ERROR:
                for errors in list(_listeners.values()):
                    errors.append(message)
                    level = logging.INFO  # It is either raised, or one that can be worked around.
            logger.log(level, "%s", message)

    return Logger()


@contextmanager
def reporting(task: str) -> Iterator[None]:
    """Turn a failure of TensorRT into an error that has what it logged meanwhile."""
    key = object()
    errors = _listeners[key] = []
    try:
        yield
    except SpokertError:
        raise
    except (RuntimeError, TypeError, ValueError) as error:  # TypeError: a constructor got null.
        reasons = "; ".join(dict.fromkeys([*errors, str(error)]))
        raise ExecutionError(f"TensorRT cannot {task}: {reasons}") from None
    finally:
        del _listeners[key]


def checked(result: _T, call: str) -> _T:
    """TensorRT's calls fail by returning None or False, and say why only in the log."""
    if result is None or result is False:
        raise RuntimeError(f"{call} failed")
    return result
