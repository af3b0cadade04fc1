"""`tracekit run`: traces a program that does not import tracekit."""

import os
import runpy
import sys

import click

from tracekit.handlers.trace import init
from tracekit.store.location import resolve_location


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--project", help="File the traces under this project.")
@click.option("--store", help="A file path or database URL, in place of the default store.")
@click.option("-m", "is_module", is_flag=True, help="PROGRAM is a module, as with `python -m`.")
@click.argument("program")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def command(
    context: click.Context,
    project: str | None,
    store: str | None,
    is_module: bool,
    program: str,
    arguments: tuple[str, ...],
) -> None:
    """Run a Python program with everything traced.

    \b
    Examples:
      tracekit run app.py --verbose
      tracekit run --project support -m myapp.worker
    """
    if not is_module and not os.path.exists(program):
        raise click.ClickException(f"There is no file {program!r}. For a module, add -m.")
    # Through the environment, so that the program's own `init()` and its children agree.
    os.environ["TRACEKIT_TRACING"] = "true"
    os.environ["TRACEKIT_STORE"] = resolve_location(store)
    if project:
        os.environ["TRACEKIT_PROJECT"] = project

    def launch() -> None:
        init()
        sys.argv = [program, *arguments]
        if is_module:
            sys.path[0] = os.getcwd()
            runpy.run_module(program, run_name="__main__", alter_sys=True)
        else:
            sys.path[0] = os.path.dirname(os.path.abspath(program))
            runpy.run_path(program, run_name="__main__")

    context.ensure_object(list).append(launch)
