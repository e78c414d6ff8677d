"""The files in docker/ and jobs/, as far as they can be checked without a container engine or a scheduler."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
import tomllib
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from ruamel.yaml import YAML
from typer.main import get_command

from pipeline.cli._commands import app
from pipeline.study import load_suite

ROOT = Path(__file__).parents[2]
COMPOSE = ROOT / "docker/compose.yaml"
SLURM = ROOT / "jobs/slurm.sh"
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()
NO_CALLS_HOME = {"RAY_USAGE_STATS_ENABLED=0", "RAY_USAGE_STATS_REPORT_URL=disabled:", "RAY_AUTH_MODE=token"}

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
        assert set(re.findall(r"--extra (\w+)", stage)) == extras.keys() - {"dev"}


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
def test_the_slurm_script_passes_shellcheck():
    subprocess.run(["shellcheck", SLURM], check=True)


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


@pytest.mark.parametrize("ending", ["time limit", "scancel"])
def test_the_slurm_script_passes_on_sigterm_and_cleans_up(tmp_path, ending):
    Path("bin").mkdir()
    for name, body in STAND_INS.items():
        Path("bin", name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        Path("bin", name).chmod(0o755)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "HOME": str(tmp_path), "NOTES": str(tmp_path)}
    env |= {"SLURM_JOB_NUM_NODES": "3", "SLURM_CPUS_PER_TASK": "4", "SLURMD_NODENAME": "node1"}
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
    assert shared >= NO_CALLS_HOME
    assert any(re.fullmatch("RAY_AUTH_TOKEN=[0-9a-f]{64}", setting) for setting in shared)
