"""The `spokert` command. Each subcommand is a module, with `add_arguments` and `run`."""

import argparse
import sys
from collections.abc import Sequence

from spokert._native import VERSION
from spokert.cli import compile_command, info_command, tune_command
from spokert.errors import InvalidArgumentError, InvalidModelError, SpokertError

_COMMANDS = {"info": info_command, "compile": compile_command, "tune": tune_command}

_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        _COMMANDS[arguments.command].run(arguments)
    except (SpokertError, OSError) as error:
        print(f"spokert: error: {error}", file=sys.stderr)
        bad_input = isinstance(error, InvalidArgumentError | InvalidModelError | OSError)
        return _BAD_INPUT if bad_input else _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="spokert", description="A small ONNX runtime.")
    parser.add_argument("--version", action="version", version=f"spokert {VERSION}")
    commands = parser.add_subparsers(dest="command")
    parser.set_defaults(command="info")
    for name, module in _COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    return parser
