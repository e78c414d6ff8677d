"""Arguments and exit codes. Each command imports its own work, so that --help is quick."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli._output import say
from pipeline.core import InputError, __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

_TrackingUri = Annotated[
    str | None,
    typer.Option(metavar="URI", help="MLflow store. By default MLFLOW_TRACKING_URI, or else SQLite under runs/."),
]
_Config = Annotated[str, typer.Argument(help="A config file, a CSV table, or a shipped config's name.")]
_Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a config key, such as search.trials=40. Repeatable."),
]
_Json = Annotated[bool, typer.Option("--json", help="Print summary.json in place of the table.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hardmax {__version__}")
        raise typer.Exit


@app.callback()
def _hardmax(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Tune sparse hard-attention Transformer encoders, and compare the best sizes with the theorem's."""


@app.command()
def plan(
    config: _Config = "quick",
    overrides: _Overrides = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the tables.")] = False,
) -> None:
    """Show the theorem's sizes, the trials and their cost, without running anything."""
    from pipeline.cli._plan import print_plan

    print_plan(config, overrides or [], as_json)


@app.command()
def run(
    config: _Config = "quick",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The study's folder. By default runs/NAME.")] = None,
    overrides: _Overrides = None,
    tracking_uri: _TrackingUri = None,
    as_json: _Json = False,
) -> None:
    """Run a study on this machine. The same command again resumes or extends it."""
    from pipeline.cli._run import run_suite

    raise typer.Exit(run_suite(config, overrides or [], out, tracking_uri, as_json))


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR", help="A study's folder, or a folder of studies.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write. By default DIR itself, or for several runs/side-by-side."),
    ] = None,
    as_json: _Json = False,
) -> None:
    """Rebuild a study's report from its folder alone, or set several studies side by side."""
    from pipeline.cli._findings import report_on

    report_on(folders, out, as_json)


@app.command()
def ui(
    tracking_uri: _TrackingUri = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port, on 127.0.0.1.")] = 5000,
) -> None:
    """Browse the runs in MLflow."""
    from pipeline.tracking import Store, serve

    with suppress(KeyboardInterrupt), serve(Store.named(tracking_uri), port) as server:
        print(server.link, flush=True)
        say("Open that link in a browser. Ctrl-C stops the server.")
        if server.process.wait():
            raise ChildProcessError("the MLflow server stopped")


def main() -> None:
    """Exits with 0 when done, 2 on bad input, 1 on failure and 130 when interrupted."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="hardmax")
    except (InputError, OSError) as error:
        say(f"error: {error}", style="red")
        sys.exit(2 if isinstance(error, InputError) else 1)
