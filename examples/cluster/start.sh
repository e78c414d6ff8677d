#!/usr/bin/env bash
# A cluster to practise on: a Ray head and an MLflow server, on 127.0.0.1 alone. Ctrl-C or SIGTERM ends both.
set -euo pipefail
cd "$(dirname "$0")"
: "${RAY_AUTH_TOKEN:?set it to a secret of your choice}" "${JOBS_PORT:=8265}" "${MLFLOW_PORT:=5000}"

export HARDMAX_HOME=$PWD/runs/head MLFLOW_TRACKING_URI=http://127.0.0.1:$MLFLOW_PORT
mkdir -p "$HARDMAX_HOME"
cd "$HARDMAX_HOME"
scratch=$(mktemp -d /tmp/hardmax-XXXXXXXX)
trap 'trap "" INT TERM; kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT

# By default both call home. Ray's head also asks cloud metadata addresses who hosts it, unless this file is in HOME.
export MLFLOW_DISABLE_TELEMETRY=true MLFLOW_MODEL_CATALOG_URI='' MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled: RAY_AUTH_MODE=token
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 # on any system, this keeps Ray on 127.0.0.1
echo '{}' >"$scratch/ray_bootstrap_config.yaml"

mlflow server --backend-store-uri sqlite:///mlflow.db --host 127.0.0.1 --port "$MLFLOW_PORT" --workers 1 >mlflow.log 2>&1 &

# The hook gives trials your own HOME back, with its caches. Port 0 is any free port.
env HOME="$scratch" HARDMAX_WORKER_HOME="$HOME" RAY_START_HOOK=pipeline.cluster._head.configure \
    AUTOSCALER_METRIC_PORT=0 DASHBOARD_METRIC_PORT=0 RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0 \
    ray start --head --block --temp-dir="$scratch" --dashboard-port="$JOBS_PORT" \
    --port=0 --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0 >ray.log 2>&1 &

until [ -s "$scratch/ray_current_cluster" ] && grep -q 'Uvicorn running' mlflow.log; do
    if [ "$(jobs -pr | wc -l)" != 2 ]; then
        tail ray.log mlflow.log >&2
        exit 1
    fi
    sleep 1
done
echo "Ready: jobs at http://127.0.0.1:$JOBS_PORT, MLflow at $MLFLOW_TRACKING_URI"
wait -n
