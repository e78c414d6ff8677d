"""Write a real table and a made-up set of series into the current folder."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

# Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian (UCI). It comes with scikit-learn.
cancer = load_breast_cancer(as_frame=True)
means = cancer.data.filter(like="mean").rename(columns=lambda name: name.removeprefix("mean "))
tumours = means.assign(diagnosis=cancer.target_names[cancer.target]).sample(frac=1, random_state=0)
tumours[3:].to_csv("tumours.csv", index=False)
tumours[:3].drop(columns="diagnosis").to_csv("new.csv", index=False)

# 600 machines, each measured for 24 hours. In half of them the pressure drops sharply, at some hour.
rng = np.random.default_rng(0)
pressure, is_faulty = rng.normal(50, 2, (600, 24)), np.arange(600) % 2 == 1
pressure[is_faulty, rng.integers(24, size=300)] -= 10
machine, hour = np.indices(pressure.shape).reshape(2, -1)
readings = {"machine": machine, "hour": hour, "pressure": pressure.ravel(), "heat": rng.normal(80, 5, pressure.size)}
pd.DataFrame(readings).assign(state=np.where(is_faulty[machine], "faulty", "sound")).round(1).to_csv(
    "machines.csv", index=False
)
