#!/usr/bin/env bash
# The steps of docs/tutorial-cluster.md. They need RAY_ADDRESS and RAY_AUTH_TOKEN of a cluster, such as start.sh's.
set -euo pipefail
cd "$(dirname "$0")"

hardmax submit study.yaml | tee job.txt
job=$(head -n 1 job.txt)
hardmax job logs "$job" --follow
hardmax job fetch "$job"
