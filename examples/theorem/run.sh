#!/usr/bin/env bash
# The steps of docs/tutorial-theorem.md.
set -euo pipefail
cd "$(dirname "$0")"

hardmax plan study.yaml
hardmax run study.yaml
hardmax plan study.yaml --set seed=1 --pilot runs/theorem
