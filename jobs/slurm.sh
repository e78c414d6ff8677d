#!/usr/bin/env bash
# One study on a Ray cluster that lasts as long as the job. With `hardmax` and `ray` on PATH:
#   sbatch [sbatch's flags] jobs/slurm.sh CONFIG [flags of `hardmax run`]
# The same command resumes the study, and so does a requeue.
#SBATCH --job-name=hardmax
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=4G
#SBATCH --time=12:00:00
#SBATCH --signal=B:TERM@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
: "${1:?give a config, as in: sbatch jobs/slurm.sh cluster}"

export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled: RAY_AUTH_MODE=token
RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN

# A private folder of this name on every node. Not under TMPDIR: the path of a socket has at most 107 bytes.
scratch=$(mktemp --dry-run /tmp/hardmax-XXXXXXXX)
step=(srun --overlap --export=ALL --ntasks-per-node=1 --cpus-per-task="$SLURM_CPUS_PER_TASK")

# `ray stop` would also end the user's other clusters on these nodes.
clean_up() {
    trap '' TERM # which would cut the wait short
    echo "Ending Ray's nodes, which Slurm will report as killed." >&2
    jobs -p | xargs --no-run-if-empty kill 2>/dev/null || true
    wait
    "${step[@]}" rm -rf "$scratch"
}
trap clean_up EXIT
"${step[@]}" install --directory --mode=700 "$scratch"

# A cancelled job can start no more steps, so each node also removes its own folder, which is $0.
# shellcheck disable=SC2317
run_node() {
    local is_ending=false output status
    trap is_ending=true TERM
    output=$(mktemp -p .)
    "$@" >"$output"
    status=$?
    if ((status)) && ! $is_ending; then
        echo "Ray ended on $HOSTNAME with exit code $status. Its last output:"
        find "$output" session_latest/logs/*.err -size +0 -exec tail --verbose --lines=60 {} + 2>/dev/null |
            grep --invert-match --fixed-strings '[state-dump]'
    fi >&2
    rm -rf "$0"
    exit "$status"
}
# After SIGTERM Ray lingers: here for long enough that the driver stops first, and not until Slurm's SIGKILL, which by
# default follows in 30 s.
node=(
    env --chdir="$scratch" RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=15
    bash -c "$(declare -f run_node); run_node \"\$@\"" "$scratch"
)
# Port 0 is any free port, as other jobs may share the nodes.
ray=(
    ray start --block --temp-dir="$scratch" --num-cpus="$SLURM_CPUS_PER_TASK"
    --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0
)

# Even with statistics off, Ray's head asks cloud metadata addresses who hosts it, unless this file is in HOME.
# The hook gives trials their own HOME back, with its caches, and turns off the one server that takes no port 0.
echo '{}' >"$scratch/ray_bootstrap_config.yaml"
for_head=(
    HOME="$scratch" PYTHONUSERBASE="${PYTHONUSERBASE:-$HOME/.local}"
    RAY_START_HOOK=pipeline.cluster._head.configure HARDMAX_WORKER_HOME="$HOME"
    AUTOSCALER_METRIC_PORT=0 DASHBOARD_METRIC_PORT=0
)
"${step[@]}" --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" \
    "${node[@]}" env "${for_head[@]}" "${ray[@]}" --head --port=0 --include-dashboard=false &
head=$!
until [ -s "$scratch/ray_current_cluster" ]; do
    kill -0 "$head" 2>/dev/null || { echo "Ray's head did not start" >&2; exit 1; }
    sleep 1
done
address=$(<"$scratch/ray_current_cluster")

if ((others = SLURM_JOB_NUM_NODES - 1)); then
    "${step[@]}" --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" --kill-on-bad-exit=0 --wait=0 \
        "${node[@]}" "${ray[@]}" --address="$address" &
fi

# Slurm signals this shell alone, and Bash would hold the signal back until a foreground command had ended.
hardmax run "$@" --address "$address" &
driver=$!
trap 'kill "$driver" || true; wait "$driver"; exit' TERM
wait "$driver"
