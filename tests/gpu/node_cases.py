"""Each of onnx's node cases that passes on the CPU must also pass with a provider in front of it.

The argument is that provider's name without `ExecutionProvider`, such as CUDA.
"""

import sys
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "conformance"))

from test_conformance import PROVIDERS, failure_of, node_cases


def main() -> None:
    warnings.simplefilter("ignore")  # NumPy's, about cases that overflow on purpose.
    providers = list(dict.fromkeys([f"{sys.argv[1]}ExecutionProvider", *PROVIDERS["cpu"]]))
    passed = failed = 0
    for name, case in node_cases().items():
        if failure_of(name, case, PROVIDERS["cpu"]):
            continue
        if reason := failure_of(name, case, providers):
            print(f"{name}: {reason}", flush=True)
        passed, failed = passed + (not reason), failed + bool(reason)
    print(f"{passed:,} cases pass on {providers}, and {failed:,} fail")
    sys.exit(bool(failed or not passed))


if __name__ == "__main__":
    main()
