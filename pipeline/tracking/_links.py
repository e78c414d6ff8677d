"""Pages of the MLflow UI, as what follows the server's address.

Each names the workflow, since a new browser opens on the pages for generative AI, which show no training runs.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, urlencode

START = "start"
"""The saved view of the link that a study prints."""

_TRAINING = {"workflowType": "machine_learning"}


def _page(path: str, **query: str) -> str:
    return f"#/{path}?{urlencode(_TRAINING | query, quote_via=quote)}"


EXPERIMENTS = _page("experiments")


def view_key(study_id: str, view: str) -> str:
    return f"{study_id}-{view}"


def study_filter(study_id: str) -> str:
    return f"tags.study_id = '{study_id}'"


class Links(NamedTuple):
    """To the pages of one study."""

    experiment_id: str
    study_id: str

    def table(self, view: str = START) -> str:
        return self._runs(viewStateShareKey=view_key(self.study_id, view))

    def charts(self, view: str) -> str:
        return self._runs(viewStateShareKey=view_key(self.study_id, view), compareRunsMode="CHART")

    def nested(self) -> str:
        """Needs no saved view. The UI nests runs only when they are sorted by date."""
        own = study_filter(self.study_id)
        return self._runs(searchFilter=own, orderByKey="attributes.start_time", orderByAsc="true")

    def run(self, run_id: str) -> str:
        return _page(f"experiments/{self.experiment_id}/runs/{run_id}")

    def artifact(self, run_id: str, path: str) -> str:
        return _page(f"experiments/{self.experiment_id}/runs/{run_id}/artifacts/{quote(path)}")

    def model(self, model_id: str) -> str:
        return _page(f"experiments/{self.experiment_id}/models/{model_id}")

    def curves(self, run_id: str, names: Sequence[str]) -> str:
        """One chart of these metrics. Unlike a saved view it is all in the address, and so survives Back and reload."""
        lists = {"runs": [run_id], "experiments": [self.experiment_id], "metric": names[0], "plot_metric_keys": names}
        query = {key: json.dumps(value, separators=(",", ":")) for key, value in lists.items()}
        query |= {"x_axis": "step", "y_axis_scale": "log", "show_point": "true"}
        return f"#/metric?{urlencode(query | _TRAINING, quote_via=quote)}"  # this page finds the runs only if they lead

    def _runs(self, **query: str) -> str:
        return _page(f"experiments/{self.experiment_id}/runs", **query)
