"""Arguments and exit codes. Each command imports its own work, so that --help is quick."""

import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli._model_commands import models
from pipeline.cli._output import as_typed, say, warn
from pipeline.core import InputError, __version__, stop_on_signals

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
job = typer.Typer(no_args_is_help=True, help="Look after the studies that were submitted to a cluster.")
app.add_typer(job, name="job")
app.add_typer(models)

_TrackingUri = Annotated[
    str | None,
    typer.Option(metavar="URI", help="MLflow store. Else MLFLOW_TRACKING_URI, the study's own, or runs/mlflow.db."),
]
_Config = Annotated[str, typer.Argument(help="A config file, a data file, or a shipped config's name.")]
_Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a config key, such as search.trials=40. Repeatable."),
]
_Json = Annotated[bool, typer.Option("--json", help="Print summary.json in place of the table.")]
_Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Run at most N trials at a time.")]
_Waits = Annotated[
    bool, typer.Option("--wait-for-nodes", help="Ask an autoscaler for nodes, and wait if none can run a trial yet.")
]
_Retry = Annotated[
    bool, typer.Option("--retry-failed", help="Run the failed trials again, once their cause is mended.")
]
_Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Print the log too: each trial, what it printed, and tracebacks.")
]
_Dashboard = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The head's dashboard, such as http://127.0.0.1:8265. By default RAY_ADDRESS."),
]
_JobId = Annotated[str, typer.Argument(metavar="JOB", help="The id that `submit` printed.")]
_Follow = Annotated[bool, typer.Option("--follow", "-f", help="Print the log until the job ends.")]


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
    workers: Annotated[
        int | None, typer.Option(min=1, max=16_384, metavar="N", help="Plan for N trials at a time, not this machine.")
    ] = None,
    pilot: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A small finished study, from whose noise the seeds are planned.")
    ] = None,
    half_widths: Annotated[
        list[str] | None,
        typer.Option("--half-width", metavar="NAME=VALUE", help="A slope's wanted interval, such as root_l2=0.02."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the tables.")] = False,
) -> None:
    """Show the theorem's sizes, the trials, their cost and the expected intervals, without running anything."""
    from pipeline.cli._plan import print_plan

    print_plan(config, overrides or [], as_json, workers, pilot, half_widths or [])


@app.command()
def run(
    config: _Config = "quick",
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The study's folder. By default runs/NAME.")] = None,
    overrides: _Overrides = None,
    tracking_uri: _TrackingUri = None,
    address: Annotated[
        str | None, typer.Option(metavar="RAY", help="Use the cluster that this machine is in: auto, or HOST:PORT.")
    ] = None,
    workers: _Workers = None,
    waits: _Waits = False,
    retry_failed: _Retry = False,
    verbose: _Verbose = False,
    as_json: _Json = False,
) -> None:
    """Run a study, on this machine unless told otherwise. The same command again resumes or extends it."""
    from pipeline.cli._run import run_and_show
    from pipeline.cluster import Cluster
    from pipeline.driver import Request
    from pipeline.study import load_suite, usual_folder
    from pipeline.tracking import store_for

    suite = load_suite(config, overrides or [])
    root, cluster = out or usual_folder(suite.name), Cluster(address, workers, waits)
    store = store_for([root / member for member in suite.configs], tracking_uri, warn)
    raise typer.Exit(run_and_show(Request(suite, root, store, cluster, retry_failed), as_typed(), as_json, verbose))


@app.command()
def submit(
    config: _Config,
    address: _Dashboard = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder on the head. By default runs/NAME.")
    ] = None,
    overrides: _Overrides = None,
    tracking_uri: Annotated[
        str | None, typer.Option(metavar="URI", help="MLflow, as the head reaches it. By default the head's own.")
    ] = None,
    workers: _Workers = None,
    waits: _Waits = False,
    retry_failed: _Retry = False,
    verbose: _Verbose = False,
    follow: _Follow = False,
) -> None:
    """Send a study to a Ray cluster, with its code and data. The same command again resumes or extends it."""
    from pipeline.cli._job_spec import Flags
    from pipeline.cli._submit import submit_suite
    from pipeline.study import load_suite

    flags = Flags(
        tracking_uri=tracking_uri,
        most_workers=workers,
        waits_for_nodes=waits,
        retry_failed=retry_failed,
        verbose=verbose,
    )
    raise typer.Exit(submit_suite(load_suite(config, overrides or []), address, out, flags, follow))


@job.command()
def status(
    job_id: Annotated[str | None, typer.Argument(metavar="[JOB]", help="Without it, all are listed.")] = None,
    address: _Dashboard = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")] = False,
) -> None:
    """Show a job's state and how far it has come."""
    from pipeline.cli._job import print_status

    print_status(address, job_id, as_json)


@job.command()
def logs(job_id: _JobId, address: _Dashboard = None, follow: _Follow = False) -> None:
    """Print what a job has printed."""
    from pipeline.cli._job import print_log

    raise typer.Exit(print_log(address, job_id, follow))


@job.command()
def stop(job_id: _JobId, address: _Dashboard = None) -> None:
    """Stop a job. Its finished trials are kept."""
    from pipeline.cli._job import stop_job

    stop_job(address, job_id)


@job.command()
def fetch(
    job_id: _JobId,
    address: _Dashboard = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to put it. By default runs/NAME.")] = None,
    as_json: _Json = False,
) -> None:
    """Copy a job's study to this machine, finished or not, and write its report."""
    from pipeline.cli._job import fetch_study

    fetch_study(address, job_id, out, as_json)


@job.command(hidden=True)
def drive() -> None:
    """Private. What a submitted job runs on the head."""
    from pipeline.cli._job_spec import run_job

    raise typer.Exit(run_job())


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
    from pipeline.cli._terminal import print_report
    from pipeline.driver import report_on

    print_report(report_on(folders, out, warn), as_json)


@app.command()
def ui(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A study's folder, whose store is served.")
    ] = None,
    tracking_uri: _TrackingUri = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port, on 127.0.0.1.")] = 5000,
) -> None:
    """Browse the runs in MLflow."""
    from pipeline.driver import members_of
    from pipeline.study import StudyFolder
    from pipeline.tracking import serve, store_for

    members = members_of(folder) if folder else []
    if members and not StudyFolder(members[0]).manifest.is_file():
        raise InputError(f"DIR: {folder} holds no study; give a folder that `hardmax run` wrote")
    with suppress(KeyboardInterrupt), serve(store_for(members, tracking_uri, warn), port) as server:
        print(server.link, flush=True)
        say("Open that link in a browser. Ctrl-C stops the server.")
        if server.process.wait():
            raise ChildProcessError("the MLflow server stopped")


def main() -> None:
    """Exits with 0 when done, 2 on bad input, 1 on failure and 130 when interrupted."""
    stop_on_signals()
    warnings.formatwarning = lambda message, *rest, **more: f"warning: {message}\n"  # without a line of our source
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="hardmax")
    except (InputError, OSError) as error:
        say(f"error: {error}", style="red")
        sys.exit(2 if isinstance(error, InputError) else 1)
