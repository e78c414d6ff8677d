from pathlib import Path

import pytest
from support import hardmax, tiny, write_config, write_table

from pipeline.cluster import count_slots
from pipeline.core import InputError
from pipeline.study import load_config, prepare


def check(*overrides):
    config = load_config(str(write_config()), overrides)
    count_slots(config.resources)
    return prepare(config)[0]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("space.dff=3", "space.dff: unknown key; did you mean d_ff?"),
        ("trials=3", "trials: unknown key; did you mean search.trials?"),
        ("sizes=100,200", "sizes: got '100,200'; write numbers without commas, and a list in brackets"),
        ("sedes=3", "sedes: unknown key; did you mean seeds?"),
        ("task.zeta=3", "task.zeta: unknown key; choose from kind, l, d"),
        ("space.n_heads=3", "space.n_heads: another name for h, which is set too; keep one of them"),
        ("seeds=five", "seeds: got 'five'; give a whole number"),
        ("seeds=true", "seeds: got True; give a whole number"),
        ("seeds=", "seeds: got nothing; give a whole number"),
        ("seed=-1", "seed: got -1; give at least 0"),
        ("space.I=[1, 2.5]", "space.I: got 2.5; give a whole number"),
        ("space.N=0", "space.N: got 0; give at least 1"),
        ("space.N=[]", "space.N: the list is empty; give at least one value"),
        ("space.h={low: 9, high: 2}", "space.h: the range from 9 to 2 is empty; make low no greater than high"),
        ("space.h={low: 9}", "space.h.high: missing; add it"),
        ("space=4", "space: got 4; give keys and values"),
        ("sizes=[]", "sizes: the list is empty"),
        ("sizes=[5]", "sizes: got 5; give at least 10"),
        ("sizes=[all]", "sizes: `all` means all training rows of a file"),
        ("sizes=[1e9]", "sizes: 1000000000 is over the limit"),
        ("space.learning_rate={times: 1}", "space.learning_rate.times: unknown key"),
        ("baselines=false", "baselines: give a list, such as [constant, spline], or [] for none"),
        ("baselines=[splin]", "baselines: unknown value 'splin'; did you mean spline?"),
        ("learner={kind: spline, inputs: [0, 0]}", "learner.inputs: got 0; give a list, such as [[0, 1]]"),
        ("learner={kind: spline, inputs: [[4, 0]]}", "learner.inputs: there is no [4, 0] with l = 4 and d = 2"),
        ("studies.a.seeds=3", "--set studies.a.seeds: --set changes every study alike"),
        ("profile.widen=0.5", "profile.widen: got 0.5; give at least 1"),
        ("search.sampler=tep", "search.sampler: unknown value 'tep'; did you mean tpe?"),
        ("task.kind=ruogh", "task.kind: unknown kind 'ruogh'; did you mean rough?"),
        ("task={p: 1}", "task.kind: missing"),
        ("task=cross", "task: got 'cross'; give keys and values, as in {kind: ...}"),
        ("task={kind: rough, K: 4}", "task.K: got 4; give at most 3"),
        ("task={kind: rough, l: 128, d: 9}", "task: l * d is 1152"),
        ("learner.kind=adam", "learner.kind: unknown kind 'adam'; choose from grow"),
        ("task={kind: file, path: absent.csv}", "task.path: there is no file"),
        ("task={kind: file, path: t.csv, label: sodl}", "task.label: t.csv has no column 'sodl'; did you mean sold?"),
        ("task={kind: file, path: t.csv}", "sizes: 240 is more than the 210 training rows"),
        ("resources.cpus=4096", "resources.cpus: a trial asks for 4096, but this machine has"),
        ("resources.gpus=4096", "resources.gpus: a trial asks for 4096, but this machine has"),
        ("resources.cpus=0.05", "resources.cpus: got 0.05; give a whole number, or a fraction from 0.1"),
        ("learning_rate=0.1", "learning_rate: unknown key; did you mean space.learning_rate?"),
        ("space.learning_rate=0.1", "space.learning_rate: the grow learner has no learning rate; remove the key"),
        ("space.learning_rate=[0.1, 0]", "space.learning_rate: got 0; give more than 0"),
        ("space.learning_rate={low: 0.1, high: 0.01}", "space.learning_rate: the range from 0.1 to 0.01 is empty"),
        ("search.halving=true", "search.halving: the grow learner has no learning curve"),
        ("seeds", "--set seeds: write key=value"),
        ("sizes=[1,", "--set sizes, line 1"),
    ],
)
def test_bad_input_names_the_field_and_the_fix(override, message):
    write_table("t.csv")
    with pytest.raises(InputError) as refusal:
        check(override)
    assert str(refusal.value).startswith(message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no settings"),
        ("seeds: 2", "task: missing"),
        ("task: {kind: cross}\nseeds: 2\nseeds: 3", 'line 3: found duplicate key "seeds"'),
        ("task:\n\tkind: cross", "line 2: .* indenting with spaces"),
        ("task: !!python/object/apply:os.getcwd []", "line 1: could not determine a constructor"),
        ("task: {kind: cross}\nsearch: {sampler: grid}", "the full grid has 1,152,711 points"),
    ],
)
def test_bad_files(text, message):
    Path("a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        prepare(load_config("a.yaml"))


def test_exponents_are_numbers_and_words_stand_for_letters():
    text = "\ufefftask: {kind: rough, p: 1e-3}\r\nsizes: [1e4, 1e2]\r\nspace: {n_layers: 1e1, L_n: {low: 8, high: 1e3}}"
    Path("mine.yaml").write_text(text, encoding="utf-8")
    study, _ = prepare(load_config("mine.yaml"))
    assert (study.config.name, study.config.task.smoothness, study.sample_sizes) == ("mine", 0.001, [100, 10_000])
    assert (study.config.space.axes()["N"], study.config.space.axes()["L_n"][-1]) == ((10,), 1000)


def test_paths_start_at_the_config_or_for_an_override_at_the_shell(tmp_path):
    (tmp_path / "conf").mkdir()
    config = str(write_config(tmp_path / "conf", task={"kind": "file", "path": "t.csv"}))
    assert load_config(config).task.path == tmp_path / "conf" / "t.csv"
    assert load_config(config, ["task.path=t.csv"]).task.path == tmp_path / "t.csv"


def test_changing_the_kind_drops_the_old_kinds_keys():
    assert load_config("quick", ["task.path=t.csv", "task.kind=file"]).task.path.name == "t.csv"


def test_a_table_needs_no_config():
    study, _ = prepare(load_config(str(write_table("sales.csv", rows=2000))))
    assert (study.config.name, study.sample_sizes, study.facts.names["label"]) == ("sales", [87, 350, 1400], "sold")


def test_a_range_of_rates_holds_its_ends_and_the_numbers_of_two_digits():
    study = check("learner.kind=gradient", "space.learning_rate={low: 9.75e-4, high: 0.0012}")
    assert study.space_at(250).axes()["learning_rate"] == (0.000975, 0.00098, 0.00099, 0.001, 0.0011, 0.0012)


def test_a_rate_that_is_not_searched_is_the_learners():
    assert check("learner.kind=gradient", "learner.learning_rate=0.5").space_at(250).axes()["learning_rate"] == (0.5,)


def test_the_gradient_config_searches_the_rate_and_halves():
    study, _ = prepare(load_config("gradient"))
    assert len(study.space_at(250).axes()["learning_rate"]) > 1
    assert study.config.search.halving


def test_quick_spans_five_sizes_over_a_factor_of_64():
    study, _ = prepare(load_config("quick"))
    assert len(study.sample_sizes) >= 5
    assert study.sample_sizes[-1] >= 64 * study.sample_sizes[0]
    assert min(map(study.n_seeds, study.sample_sizes)) >= 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--set", "space.dff=3"], "space.dff: unknown key; did you mean d_ff?"),
        (["run", "qiuck"], "did you mean quick?"),
        (["run", "--tracking-uri", "mlruns"], "--tracking-uri: MLflow needs a database or a server"),
        (["report", "nowhere"], "nowhere holds no study"),
        (["ui"], "start with `hardmax run`"),
    ],
)
def test_the_command_exits_with_2_and_one_line_and_writes_nothing(arguments, message, tmp_path):
    done = hardmax(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "layout", "pooling"),
    [
        ({}, "proof", False),
        ({"learner": {"kind": "grow", "pooling": True}}, "packed", True),
        ({"task": {"kind": "pooled", "function": "sum"}, "theorem": False}, "packed", True),
        ({"task": {"kind": "digits"}}, "packed", True),
        ({"task": {"kind": "digits"}, "learner": {"kind": "grow", "pooling": False}}, "packed", False),
    ],
)
def test_only_a_study_of_the_proof_has_its_layout_by_default(changes, layout, pooling):
    learner = tiny(**changes)[0].config.learner
    assert (learner.layout, learner.pooling) == (layout, pooling)


def test_a_pooled_task_takes_its_sizes_as_upper_limits():
    assert tiny(task={"kind": "pooled", "function": "sum"}, theorem=False)[0].config.mode == "at_most"
