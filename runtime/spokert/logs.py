"""spokert's logger. Providers log to its children, such as `spokert.tvm`."""

import logging

from spokert.errors import InvalidArgumentError

logger = logging.getLogger("spokert")

_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL)


def set_default_logger_severity(severity: int) -> None:
    """As in onnxruntime: 0 verbose, 1 info, 2 warning, 3 error, 4 fatal."""
    if severity not in range(len(_LEVELS)):
        raise InvalidArgumentError(f"the severity must be 0, 1, 2, 3 or 4, not {severity!r}")
    logger.setLevel(_LEVELS[severity])
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler())
