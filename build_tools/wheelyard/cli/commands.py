"""The list of commands. Each imports its stage only when it runs, so that `--help` stays quick."""

import click
from click.shell_completion import get_completion_class

from wheelyard import __version__
from wheelyard.cli.cache_commands import cache
from wheelyard.cli.index_commands import index, pick, publish
from wheelyard.cli.project_commands import build, doctor, generate, image, init, lock, plan, sdist
from wheelyard.cli.shell_command import shell
from wheelyard.cli.wheel_commands import audit, repair, test


@click.command(epilog="Example: wheelyard completion bash")
@click.argument("name", metavar="{bash|zsh|fish}", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, name: str) -> None:
    """Print the script that turns on a shell's completion.

    \b
    bash, in ~/.bashrc:   eval "$(wheelyard completion bash)"
    zsh, after compinit:  eval "$(wheelyard completion zsh)"
    fish, in config.fish: wheelyard completion fish | source
    """
    kind = get_completion_class(name)
    assert kind is not None
    click.echo(kind(context.find_root().command, {}, "wheelyard", "_WHEELYARD_COMPLETE").source())


@click.group(
    context_settings={"help_option_names": ["-h", "--help"]},
    commands=[
        *(init, plan, lock, build, shell, sdist, image, generate, doctor),
        *(repair, audit, test, index, publish, pick, cache, completion),
    ],
    epilog="Example: wheelyard build path/to/project",
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def wheelyard() -> None:
    """Turn one source tree into a family of wheels: NAME, NAME-cuda129, ...

    SOURCE is a project's folder (default: this one) or an sdist.
    """
