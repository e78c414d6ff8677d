"""Pages of the MLflow UI, as what follows the server's address."""

from urllib.parse import quote, urlencode

_TRAINING = "workflowType=machine_learning"  # a new browser opens on the pages for generative AI

EXPERIMENTS = f"#/experiments?{_TRAINING}"


def view_key(study_id: str, view: str) -> str:
    return f"{study_id}-{view}"


def study_filter(study_id: str) -> str:
    return f"tags.study_id = '{study_id}'"


def study_link(experiment_id: str, study_id: str) -> str:
    return _runs(experiment_id, viewStateShareKey=view_key(study_id, "trials"))


def chart_link(experiment_id: str, study_id: str, view: str) -> str:
    return _runs(experiment_id, viewStateShareKey=view_key(study_id, view), compareRunsMode="CHART")


def nested_link(experiment_id: str, study_id: str) -> str:
    """Needs no saved view. The UI nests runs only when they are sorted by date."""
    return _runs(
        experiment_id, searchFilter=study_filter(study_id), orderByKey="attributes.start_time", orderByAsc="true"
    )


def artifact_link(experiment_id: str, run_id: str, name: str) -> str:
    return f"#/experiments/{experiment_id}/runs/{run_id}/artifacts/{name}?{_TRAINING}"


def _runs(experiment_id: str, **query: str) -> str:
    return f"#/experiments/{experiment_id}/runs?{_TRAINING}&{urlencode(query, quote_via=quote)}"
