"""Pages of the MLflow UI, as what follows the server's address."""

EXPERIMENTS = "#/experiments?workflowType=machine_learning"


def study_link(experiment_id: str, study_id: str) -> str:
    # The UI loads a hundred runs at first. From the oldest on they include the study's own run, and its report.
    order = "orderByKey=attributes.start_time&orderByAsc=true"
    return f"#/experiments/{experiment_id}/runs?workflowType=machine_learning&{order}"
