"""The files in docker/ and jobs/, as far as they can be checked without a container engine or a scheduler."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from ruamel.yaml import YAML
from servers import started
from typer.main import get_command

from pipeline.cli._commands import app
from pipeline.cluster._guards import RAY_SERIES
from pipeline.study import load_suite

ROOT = Path(__file__).parents[2]
COMPOSE = ROOT / "docker/compose.yaml"
SLURM = ROOT / "jobs/slurm.sh"
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()
NO_CALLS_HOME = {"RAY_USAGE_STATS_ENABLED=0", "RAY_USAGE_STATS_REPORT_URL=disabled:", "RAY_AUTH_MODE=token"}

# Runs a script, and lists the kernels that it neither ran nor reached through another that it ran.
UNCOMPILED = """
import gc, importlib, pathlib, runpy, sys
runpy.run_path(sys.argv[1])
package = pathlib.Path(sys.argv[2])
for file in package.rglob("*.py"):
    if "cached_kernel(" in file.read_text() and file.parent.name != "core":
        importlib.import_module(".".join(file.relative_to(package.parent).with_suffix("").parts))
from numba.core.dispatcher import Dispatcher
from pipeline.core._kernels import _Cache
kernels = [one for one in gc.get_objects() if issubclass(type(one), Dispatcher)]
reached = [kernel for kernel in kernels if kernel.signatures]
for kernel in reached:
    named = map(kernel.py_func.__globals__.get, kernel.py_func.__code__.co_names)
    reached += [one for one in named if isinstance(one, Dispatcher) and one not in reached]
cached = [kernel for kernel in kernels if isinstance(kernel._cache, _Cache)]
print(len(cached), *(kernel.__name__ for kernel in cached if kernel not in reached))
"""

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # from importing the two libraries' commands


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not on PATH")


def parsed(words):
    """The options as the real program reads them. Nothing is run."""
    from mlflow.cli import cli as mlflow
    from ray.scripts.scripts import cli as ray

    program, name, *arguments = words
    group = {"hardmax": get_command(app), "mlflow": mlflow, "ray": ray}[program]
    return group.commands[name].make_context(name, arguments).params


@pytest.fixture(scope="module")
def services():
    with_defaults = re.sub(r"\$\{\w+:-(\w+)\}", r"\1", COMPOSE.read_text())
    return YAML(typ="safe").load(with_defaults)["services"]


def test_both_images_drop_root_and_install_the_code_last():
    stages = dict(re.findall(r"^FROM \S+ AS (\w+)\n(.*?)(?=^FROM|\Z)", DOCKERFILE, re.MULTILINE | re.DOTALL))
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert re.findall(r"^COPY (.*) \S+$", stages["base"], re.MULTILINE) == ["pyproject.toml constraints.txt"]
    for stage in (stages["cpu"], stages["cuda"]):
        assert stage.index("-r pyproject.toml") < stage.index("from=wheel") < stage.index("USER 1000")
        assert set(re.findall(r"--extra (\w+)", stage)) == extras.keys() - {"dev", "docs"}


@pytest.mark.slow
def test_the_images_compile_every_kernel():
    (script,) = set(re.findall(r"^RUN .* python /(docker/\S+)$", DOCKERFILE, re.MULTILINE))
    assert DOCKERFILE.count(script) == 2
    assert f"!{script}\n" in (ROOT / ".dockerignore").read_text()
    listing = subprocess.check_output([sys.executable, "-c", UNCOMPILED, ROOT / script, ROOT / "pipeline"], text=True)
    n_kernels, *uncompiled = listing.split()
    assert (int(n_kernels) > 20, uncompiled) == (True, [])


def test_the_supported_series_of_ray_is_the_declared_one():
    major, minor = RAY_SERIES.split(".")
    assert f'"ray[tune,default]>={RAY_SERIES},<{major}.{int(minor) + 1}"' in (ROOT / "pyproject.toml").read_text()


def test_the_images_make_no_calls_home():
    assert set(DOCKERFILE.split()) >= NO_CALLS_HOME | {"MLFLOW_DISABLE_TELEMETRY=true", 'MLFLOW_MODEL_CATALOG_URI=""'}
    assert re.search(r"ENV HOME=(\S+)", DOCKERFILE)[1] + "/ray_bootstrap_config.yaml" in DOCKERFILE


def test_the_services_find_each_other(services):
    head, worker, mlflow = (parsed(services[name]["command"]) for name in ("head", "worker", "mlflow"))
    assert head["num_cpus"] == 0
    assert worker["address"] == f"head:{head['port']}"
    assert parsed(services["gpu-worker"]["command"]) == worker
    store = services["head"]["environment"]["MLFLOW_TRACKING_URI"]
    assert store == f"http://mlflow:{mlflow['port']}"
    assert store.removeprefix("http://") in mlflow["allowed_hosts"].split(",")
    ports = {"head": head["dashboard_port"], "worker": worker["dashboard_agent_listen_port"], "mlflow": mlflow["port"]}
    for name, port in ports.items():
        assert f":{port}/" in services[name]["healthcheck"]["test"][-1]


def test_state_is_on_volumes_and_ports_are_on_loopback(services):
    assert services["head"]["volumes"] == ["studies:" + re.search(r"HARDMAX_HOME=(\S+)", DOCKERFILE)[1]]
    artifacts = Path(parsed(services["mlflow"]["command"])["artifacts_destination"])
    assert artifacts.is_relative_to(services["mlflow"]["volumes"][0].partition(":")[2])
    assert {port.split(":")[0] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def render(settings):
    Path("settings").write_text(settings)
    command = ["docker-compose", "-f", COMPOSE, "--env-file=settings", "--profile=gpu", "config", "--format=json"]
    return subprocess.run(command, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)


@needs("docker-compose")
def test_compose_wants_both_secrets_and_keeps_them_to_the_environment():
    example = (ROOT / "docker/.env.example").read_text()
    secrets = {"RAY_AUTH_TOKEN": "a-token", "POSTGRES_PASSWORD": 'p@ss:/ #%41"$word'}

    def filled(names):
        return example + "".join(f"{name}='{secrets[name]}'\n" for name in names)

    for missing in secrets:
        refusal = render(filled(secrets.keys() - {missing}))
        assert refusal.returncode
        assert missing in refusal.stderr
    services = json.loads(render(filled(secrets)).stdout.replace("$$", "$"))["services"]
    assert services["gpu-worker"]["build"]["target"] == "cuda"
    environments = {name: service.pop("environment") for name, service in services.items()}
    assert environments["mlflow"]["PGPASSWORD"] == secrets["POSTGRES_PASSWORD"]
    assert environments["gpu-worker"]["RAY_AUTH_TOKEN"] == environments["head"]["RAY_AUTH_TOKEN"] == "a-token"
    assert not re.search("p@ss|a-token", json.dumps(services))


def test_the_ray_job_runs_its_config_on_the_volume():
    config_map, job = YAML(typ="safe").load_all(ROOT / "jobs/kuberay.yaml")
    claim = YAML(typ="safe").load(ROOT / "jobs/kuberay-volume.yaml")
    cluster = job["spec"]["rayClusterSpec"]
    pod = cluster["headGroupSpec"]["template"]["spec"]
    mounts = {mount["name"]: Path(mount["mountPath"]) for mount in pod["containers"][0]["volumeMounts"]}
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    run = parsed(shlex.split(job["spec"]["entrypoint"]))

    assert volumes["studies"]["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
    assert Path(run["out"]).is_relative_to(mounts["studies"])
    assert not [key for key in job["spec"] if re.match("entrypoint.", key)]  # they could move the driver off the head
    assert volumes["config"]["configMap"]["name"] == config_map["metadata"]["name"]
    Path("study.yaml").write_text(config_map["data"][str(Path(run["config"]).relative_to(mounts["config"]))])
    (config,) = load_suite("study.yaml").configs.values()

    (group,) = cluster["workerGroupSpecs"]
    limits = group["template"]["spec"]["containers"][0]["resources"]["limits"]
    slots = min(int(limits["cpu"]) / config.resources.cpus, limits["nvidia.com/gpu"] / config.resources.gpus)
    assert run["workers"] == slots * group["maxReplicas"]
    assert run["waits"]
    assert f"\nray=={cluster['rayVersion']}\n" in (ROOT / "constraints.txt").read_text()
    head_flags = [f"--{key}={value}" for key, value in cluster["headGroupSpec"]["rayStartParams"].items()]
    assert parsed(["ray", "start", *head_flags])["num_cpus"] == 0


@needs("shellcheck")
def test_the_scripts_pass_shellcheck():
    subprocess.run(["shellcheck", SLURM, *ROOT.glob("examples/*/*.sh")], check=True)


# `ray` and `hardmax` note their words and environment in the test's folder.
STAND_INS = {
    # Like the real one, it starts nothing in a cancelled job, and otherwise answers SIGTERM by killing its tasks.
    "srun": """
        [[ -e $NOTES/cancelled ]] && exit 1
        while [[ $1 == -* ]]; do shift; done
        set -m; "$@" &
        trap '[[ -e $NOTES/cancelled ]] || kill -KILL -- -$!' TERM
        while kill -0 $!; do wait; done""",
    "ray": """
        [[ $* == *--head* ]] && role=head || role=worker
        env >"$NOTES/$role.env"; echo ray "$@" >"$NOTES/$role"
        [[ $role == head && -f ~/ray_bootstrap_config.yaml ]] && printf node1:1234 >ray_current_cluster
        exec sleep 60""",
    "hardmax": """
        trap 'exit 130' TERM
        env >driver.env; echo hardmax "$@" >driver
        for _ in {1..600}; do sleep 0.1; done""",
}


def as_under_slurm(folder, n_nodes, **stand_ins):
    """The environment of a job, in which these programs are replaced."""
    Path("bin").mkdir()
    for name, body in stand_ins.items():
        Path("bin", name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        Path("bin", name).chmod(0o755)
    path = f"{folder}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
    slurm = {"SLURM_JOB_NUM_NODES": str(n_nodes), "SLURM_CPUS_PER_TASK": "4", "SLURMD_NODENAME": "node1"}
    return {"PATH": path, "HOME": str(folder), "NOTES": str(folder)} | slurm


@pytest.mark.parametrize("ending", ["time limit", "scancel"])
def test_the_slurm_script_passes_on_sigterm_and_cleans_up(tmp_path, ending):
    env = as_under_slurm(tmp_path, 3, **STAND_INS)
    notes = [Path(role) for role in ("head", "worker", "driver")]

    with psutil.Popen([SLURM, "quick", "--set", "seeds=2"], env=env) as job:
        deadline = time.monotonic() + 30
        while not all(note.exists() and note.read_text() for note in notes) and time.monotonic() < deadline:
            time.sleep(0.05)
        children = job.children()
        if ending == "scancel":
            Path("cancelled").touch()
            for process in job.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    process.terminate()
        job.terminate()
        code = job.wait(30)
    assert code == 130 or ending == "scancel"
    assert len(children) == 3
    assert not psutil.wait_procs(children, timeout=10 * (ending == "scancel"))[1]

    head, worker, driver = (parsed(note.read_text().split()) for note in notes)
    assert worker["address"] == driver["address"] == "node1:1234"
    assert head["num_cpus"] == worker["num_cpus"] == 4
    assert driver["config"] == "quick"
    assert not Path(head["temp_dir"]).exists()
    shared = set.intersection(*(set(note.with_suffix(".env").read_text().splitlines()) for note in notes))
    assert f"HOME={tmp_path}" in Path("worker.env").read_text().splitlines()
    assert shared >= NO_CALLS_HOME
    assert any(re.fullmatch("RAY_AUTH_TOKEN=[0-9a-f]{64}", setting) for setting in shared)


def test_the_slurm_script_says_why_the_head_ended(tmp_path):
    ray = "mkdir -p session_latest/logs; echo 'port taken' >session_latest/logs/a.err; echo 'a server died'; exit 3"
    env = as_under_slurm(tmp_path, 1, srun=STAND_INS["srun"], ray=ray)
    done = subprocess.run([SLURM, "quick"], env=env, capture_output=True, text=True, timeout=30)
    assert done.returncode == 1
    assert re.search(r"exit code 3.*a server died.*port taken.*head did not start", done.stderr, re.DOTALL)


# In place of the study: what a trial sees, and where Ray listens.
LOOKING = """
import json, os, sys, psutil, ray
ray.init(sys.argv[-1])
home = ray.get(ray.remote(lambda: os.path.expanduser("~")).remote())
(dashboard,) = (one for one in psutil.Process(os.getppid()).children(True) if "dashboard.py" in " ".join(one.cmdline()))
ports = [one.laddr.port for one in psutil.net_connections() if one.status == "LISTEN"]
json.dump({"home": home, "dashboard's": dashboard.environ()["HOME"], "ports": ports}, open("seen", "w"))
"""


@pytest.mark.slow
def test_under_slurm_a_real_head_takes_no_fixed_port_and_trials_keep_their_home(tmp_path):
    free_ports = "echo 20001 29999 >/proc/sys/net/ipv4/ip_local_port_range"  # none of Ray's defaults is among them
    isolated = [
        "unshare",
        "--net",
        "--map-root-user",
        "sh",
        "-c",
        f'ip link set lo up && {free_ports} && exec "$@"',
        "-",
    ]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("needs ip and the right to make a network namespace")
    Path("looking.py").write_text(LOOKING)
    env = as_under_slurm(tmp_path, 1, srun=STAND_INS["srun"], hardmax='exec python looking.py "$@"')
    env |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "PYTHONPATH": str(ROOT), "SLURM_CPUS_PER_TASK": "1"}
    with started(*isolated, SLURM, "quick", env=env) as job:
        assert job.wait(200) == 0
    seen = json.loads(Path("seen").read_text())
    assert seen["home"] == str(tmp_path)
    assert seen["dashboard's"].startswith("/tmp/hardmax-")
    assert len(seen["ports"]) > 5
    assert [port for port in seen["ports"] if not 20001 <= port <= 29999] == []
