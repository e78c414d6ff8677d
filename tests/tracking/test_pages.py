"""What the views, curves and descriptions hold as a study changes, and in stores that earlier releases wrote."""

import json
import math
import re
from pathlib import Path
from uuid import uuid4

import pytest
from mirrors import ending_of, made_up, mirror_once
from support import STORED, mlflow_runs, play, result_of, tiny, write_table

from pipeline.core import OPEN_SIZES, SYMBOLS
from pipeline.study import StudyFolder
from pipeline.tracking import Ending, _labels, _server
from pipeline.tracking._frame import for_the_frame
from pipeline.tracking._links import Links
from pipeline.tracking._markdown import DESCRIPTION
from pipeline.tracking._views import view_tag

pytest_plugins = ["stores"]
pytestmark = pytest.mark.usefixtures("threaded")

SMALL = {"search": {"trials": 2}, "baselines": ["spline"]}
STUDY = tiny(**SMALL)[0]
RESULTS = play(STUDY, [], made_up)


def run_named(store, name, study_id="id"):
    runs = mlflow_runs(store.uri)[1]
    (run,) = (run for run in runs if (run.info.run_name, run.data.tags["study_id"]) == (name, study_id))
    return run


def experiment_tags(store):
    return store.client().get_experiment("1").tags


def in_view(store, view):
    """The runs that the UI would list."""
    saved = json.loads(experiment_tags(store)[view_tag("id", view)])
    state = json.loads(saved["state"])
    order = f"{state['orderByKey']} {'ASC' if state['orderByAsc'] else 'DESC'}"
    return [run.data for run in store.client().search_runs(["1"], state["searchFilter"], order_by=[order])]


@pytest.mark.parametrize(("runs", "n_rows"), [("trial", 2), ("setting", 1)])
def test_no_ranking_mixes_sizes_kinds_of_data_or_baselines(runs, n_rows, store):
    study, _ = tiny(**SMALL, profile=True, tracking={"runs": runs})
    results = play(study, [], made_up)
    mirror_once(store, study, "id", results, ending_of(study, results))
    for view, n in (("start", "240"), ("test-240", "240"), ("test-60", "60")):
        shown = [(run.tags["phase"], run.params["n_samples"]) for run in in_view(store, view)]
        assert shown == n_rows * [("refit", n)] + n_rows * [("theorem", n)]
    assert [(run.tags["phase"], run.params["n_samples"]) for run in in_view(store, "search-60")] == 2 * [
        ("search", "60")
    ]
    baselines = in_view(store, "baselines")
    assert [run.params["baseline"] for run in baselines] == 2 * n_rows * ["spline"]
    assert not any(run.params.keys() & SYMBOLS for run in baselines)


def test_the_studys_run_names_the_present_objective(store):
    by_risk, _ = tiny(**SMALL | {"search": {"trials": 2, "objective": "misclassification_risk"}})
    for study, objective in ((STUDY, "root_l2"), (by_risk, "misclassification_risk")):
        mirror_once(store, study, "id", RESULTS, ending_of(study, RESULTS))
        assert run_named(store, "tiny").data.tags["selected_on"] == objective


def test_the_link_opens_on_the_largest_n_that_has_a_winner(store):
    results = play(STUDY, [], lambda spec: result_of(spec, None) if spec.n_samples == 240 else made_up(spec))
    mirror_once(store, STUDY, "id", results, ending_of(STUDY, results, status="FAILED"))
    assert {(run.tags["evaluated_on"], run.params["n_samples"]) for run in in_view(store, "start")} == {("test", "60")}
    assert "some n has no winner" in run_named(store, "tiny").data.tags[DESCRIPTION]


def test_the_menu_lists_the_views_of_one_study_and_those_of_the_user(store):
    mirror_once(store, STUDY, "id", [])
    store.client().set_experiment_tag(
        "1", "mlflow.sharedViewState.1798x", mine := '{"name":"mine","state":"deflate;x"}'
    )
    before = json.loads(experiment_tags(store)[view_tag("id", "start")])["state"]
    mirror_once(store, STUDY, "namesake", [])
    tags = experiment_tags(store)
    assert (tags[view_tag("id", "start")], tags["mlflow.sharedViewState.1798x"]) == (before, mine)
    assert "name" in json.loads(tags[view_tag("namesake", "start")])


def test_descriptions_follow_the_study_and_keep_what_a_user_wrote(store):
    def said():
        return run_named(store, "tiny").data.tags[DESCRIPTION]

    client = store.client()
    mirror_once(store, STUDY, "id", RESULTS[:1], Ending("KILLED"))
    assert "was stopped" in said()
    client.set_tag(run_named(store, "tiny").info.run_id, DESCRIPTION, said() + "\n\nMy note")
    client.set_experiment_tag("1", DESCRIPTION, edited := "Mine first. " + experiment_tags(store)[DESCRIPTION])

    mirror_once(store, STUDY, "id", RESULTS, ending_of(STUDY, RESULTS))
    assert ("has finished" in said(), "not here" in said(), "[Report]" in said()) == (True, True, False)
    Path("report.html").write_text("the report")
    mirror_once(store, STUDY, "id", RESULTS, ending := ending_of(STUDY, RESULTS, Path("report.html").absolute()))
    assert ("has finished" in said(), "not here" in said(), "[Report]" in said()) == (True, False, True)
    assert (said().endswith("-->\n\nMy note"), experiment_tags(store)[DESCRIPTION]) == (True, edited)

    flat = ending._replace(curves=ending.curves | {"best_h": {}})
    assert "best_h%22" in said()
    mirror_once(store, STUDY, "id", RESULTS, flat)
    assert ("best_h%22" in said(), "[Curves over n]" in said()) == (False, True)

    table = run_named(store, "n=60").data.tags[DESCRIPTION]
    risk = ending.findings["sizes"][0]["theorem"]["misclassification_risk"]
    assert re.search(rf"theorem's +4 +5 +45 +263 +10 +9 +{risk:.2%}\n +baseline spline +9 +30\.00%\n", table)


def test_the_longest_description_fits(store):
    study, _ = tiny(sizes=[100_000 + n for n in range(14)], theorem=False, seeds=1, **SMALL)
    results, study_id = play(study, [], made_up), uuid4().hex
    Path("report.html").touch()
    mirror_once(store, study, study_id, results, ending_of(study, results, Path("report.html").absolute()))
    assert "[Report]" in run_named(store, "tiny", study_id).data.tags[DESCRIPTION]


def test_a_store_of_release_0_6_is_mended(store, monkeypatch):
    usual, client = _labels.trial_parameters, store.client()
    with monkeypatch.context() as old:
        old.setattr(_labels, "trial_parameters", lambda study, spec: usual(study, spec) | spec.setting.by_symbol())
        mirror_once(store, STUDY, "id", RESULTS)
    for tag in experiment_tags(store).keys() - {view_tag("id", "trials")}:
        client.delete_experiment_tag("1", tag)
    assert _server._newest_runs(store).endswith("id-trials")
    menu = "[Report](#/experiments/1) | [Trials](#/experiments/1)"
    old_text = f"{menu}\n\nThe report and the curves appear when the study ends.\n\nThe task\n\nMy note"
    client.set_tag(run_named(store, "tiny").info.run_id, DESCRIPTION, old_text)
    before = {run.info.run_id: run.data.tags.get("phase") for run in mlflow_runs(store.uri)[1]}

    mirror_once(store, STUDY, "id", RESULTS, ending_of(STUDY, RESULTS))
    after = {run.info.run_id for run in mlflow_runs(store.uri)[1]}
    assert (len(after), {before[run_id] for run_id in before.keys() - after}) == (len(before), {"baseline"})
    assert ["h" in run.params for run in in_view(store, "baselines")] == 4 * [False]
    text = run_named(store, "tiny").data.tags[DESCRIPTION]
    assert ("when the study ends" in text, text.endswith("My note")) == (False, True)
    assert _server._newest_runs(store).endswith("id-start")


@pytest.mark.parametrize("kind", ["store", pytest.param("server", marks=pytest.mark.slow)])
def test_a_curve_that_changes_loses_its_old_points_where_it_can(kind, request):
    store, study_id = request.getfixturevalue(kind), uuid4().hex
    for curves in ({"best_h": {60: 16, 240: 512}, "best_L_n": {60: 9}}, {"best_h": {240: 3}}, {"best_h": {240: 3}}):
        mirror_once(store, STUDY, study_id, [], Ending("FINISHED", curves))
    root, small, large = (run_named(store, name, study_id) for name in ("tiny", "n=60", "n=240"))
    assert (root.data.metrics["best_h"], large.data.metrics["best_h"]) == (3, 3)
    assert list(map(math.isnan, small.data.metrics.values())) == [True, True]
    points = [(point.step, point.value) for point in store.client().get_metric_history(root.info.run_id, "best_h")]
    if kind == "store":
        assert (points, "best_L_n" in root.data.metrics) == ([(240, 3)], False)
    else:
        assert len(points) == 4


def test_real_data_has_no_slopes_no_p_and_no_K_but_the_sizes_that_were_chosen(store):
    study, _ = tiny(task={"kind": "file", "path": str(write_table("t.csv"))}, sizes=[60, 120], search={"trials": 1})

    def train(spec):
        chosen = dict.fromkeys(SYMBOLS, 3) if spec.sizes == OPEN_SIZES else {}
        result = result_of(spec, 0.1, **chosen | {"h_used": spec.n_samples // 30})
        return result.model_copy(update={"root_l2": None})

    results = play(study, [], train)
    ending = ending_of(study, results)
    assert study.constraint
    assert any(slope["estimate"] is not None for slope in ending.findings["slopes"].values())
    mirror_once(store, study, "id", results, ending)
    runs = [run.data for run in mlflow_runs(store.uri)[1]]
    assert not [name for run in runs for name in (*run.params, *run.metrics) if re.fullmatch("p|K|slope/.*", name)]
    assert {run.params["h"] for run in runs if "open_sizes" in run.params} == {"3"}


@pytest.mark.parametrize(("runs", "prefix"), [("trial", ""), ("setting", "seeds/")])
def test_the_winner_has_its_trials_sizes_and_errors_once(runs, prefix, store):
    file = min((STORED / "v5-table/study/models").glob("refit-*"))
    (trial,) = (result for result in StudyFolder(file.parents[1]).read_results() if result.key == file.stem)
    study, _ = tiny(name="v1.2 'mine'", sizes=[trial.n_samples], seeds=1, tracking={"runs": runs})
    for _ in range(2):
        mirror_once(store, study, "id", [trial], Ending("FINISHED", winner=file))
    client, root = store.client(), run_named(store, study.config.name)
    (model,) = client.search_logged_models(["1"])
    assert (model.name, model.source_run_id) == ("v1-2 -mine--winner", root.info.run_id)
    assert [int(model.params[symbol]) for symbol in SYMBOLS] == list(trial.recorded_sizes)
    assert sorted((one.key, one.value) for one in model.metrics) == sorted(
        (prefix + name, value) for name, value in trial.metrics.items()
    )
    assert len(client.get_metric_history(model.metrics[0].run_id, f"{prefix}nnz")) == 1
    assert "nnz" not in root.data.metrics


def test_a_cell_cannot_end_the_reports_script(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/a b.csv").write_text("</script><b>größer", encoding="utf-8")
    (report := tmp_path / "report.html").write_text(
        page := '<body><a class="file" href="tables/a%20b.csv">CSV</a></body>'
    )
    head, script, tail = re.split("</?script>", for_the_frame(report, Links("1", "id"), "run").decode())
    assert head + tail.lstrip() == page
    files = json.loads(script.rpartition("mendLinks(")[2].rstrip(");\n"))
    assert files["tables/a%20b.csv"]["text"] == "</script><b>größer"
