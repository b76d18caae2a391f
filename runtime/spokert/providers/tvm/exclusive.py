"""Every use of TVM's compiler goes through here: one thread at a time, and nothing printed."""

import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tvm.relax.frontend.onnx import onnx_frontend

from spokert.providers.tvm.settings import logger

_LOCK = threading.RLock()  # TVM's Python side keeps its current builder, and more, in globals.
_STDERR = 2
_TVM_LINE = re.compile(rb"\[\d\d:\d\d:\d\d\] \S+:\d+: (.*)\n")

# The importer prints when it fails.
vars(onnx_frontend)["print"] = logger.debug


@contextmanager
def exclusive_compiler() -> Iterator[None]:
    """TVM's C++ can log only to stderr. Whatever else is written there is passed on afterwards."""
    with _LOCK, tempfile.TemporaryFile() as captured, os.fdopen(os.dup(_STDERR), "wb") as stderr:
        os.dup2(captured.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), _STDERR)
            captured.seek(0)
            written = captured.read()
            stderr.write(_TVM_LINE.sub(b"", written))
            for message in dict.fromkeys(_TVM_LINE.findall(written)):
                logger.debug("%s", message.decode(errors="replace"))
