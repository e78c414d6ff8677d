"""Use the exported model, with nothing but Python's standard library."""

import csv
from pathlib import Path

import model

rows = list(csv.DictReader(Path("new.csv").read_text().splitlines()))
print(model.predict(rows))
