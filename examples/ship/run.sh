#!/usr/bin/env bash
# The steps of docs/tutorial-model.md.
set -euo pipefail
cd "$(dirname "$0")"

python data.py

hardmax fit tumours.csv --out model.safetensors --folds 5
hardmax explain model.safetensors --out model.png
hardmax predict model.safetensors new.csv --reasons 1

hardmax export model.safetensors --out model.py
python use.py

hardmax fit machines.csv --out machines.safetensors --id machine --position hour
hardmax explain machines.safetensors
