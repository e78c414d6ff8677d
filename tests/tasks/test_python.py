"""A user's own posterior."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from pipeline.core import InputError
from pipeline.study import StudyFolder, load_config, prepare

TILTED = "def posterior(x):\n    return 0.5 + 0.4 * x[:, 1, 0]\n"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def config(text, *overrides):
    Path("mine.py").write_bytes(text.encode("latin-1"))
    return load_config("quick", ["task={kind: python, path: mine.py}", *overrides])


def test_the_function_gives_the_labels_and_the_facts():
    study, runner = prepare(config(TILTED, "task.inputs=[[1, 0]]", "task.pairs=[[3, 1], [1, 1]]"))
    task, facts, data = study.config.task, study.facts, runner.source.at(40_000, 2).training(40_000, 0)
    np.testing.assert_array_equal(data.posterior, 0.5 + 0.4 * data.x[:, 1, 0])
    assert facts.bayes_risk == pytest.approx(0.3, abs=0.002)
    assert facts.section == pytest.approx(np.linspace(0.1, 0.9, 257))
    assert (task.exact, task.constraint.pairs, facts.active_inputs) == (True, ((1, 1), (3, 1)), [[1, 0]])


def test_nothing_is_claimed_that_the_config_does_not_state():
    study = prepare(config(TILTED))[0]
    assert (study.config.task.exact, study.constraint.pairs) == (False, ((2, 2),))
    assert study.facts.active_inputs == study.facts.section == []


def test_workers_need_no_file_and_another_text_is_another_study():
    study, runner = prepare(config(TILTED))
    sent = pickle.dumps(runner)
    assert prepare(config(TILTED))[0].identity() == study.identity()
    assert prepare(config(TILTED.replace("0.4", "0.3")))[0].identity() != study.identity()
    Path("mine.py").unlink()
    source = pickle.loads(sent).source
    assert source.facts == study.facts
    np.testing.assert_array_equal(source.training(99, 1).posterior, runner.source.training(99, 1).posterior)


def test_only_opening_runs_the_file():
    trace, folder = Path("ran"), StudyFolder(Path("out"))
    loaded = config("open('ran', 'w').close()\n" + TILTED, "task.pairs=[[1, 1]]", "task.inputs=[[1, 0]]")
    assert not trace.exists()
    study = prepare(loaded)[0]
    trace.unlink()
    with folder.claimed(study):
        assert folder.read_study().prescription(100) == study.prescription(100)
    assert not trace.exists()
    Path("mine.py").unlink()
    assert folder.read_study() == study


def test_ordinary_scripts_work():
    script = """from __future__ import annotations
from dataclasses import dataclass

@dataclass
class Step:
    at: float

    def __call__(self, x):
        x -= self.at
        return list(x[:, 0, 0] > 0)

step = Step(0.5)
if __name__ == "__main__":
    raise SystemExit
"""
    data = prepare(config(script, "task.function=step"))[1].source.validation(0)
    np.testing.assert_array_equal(data.y, data.x[:, 0, 0] > 0.5)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return x[:, 0]", "returned shape (256, 2) for x of shape (256, 4, 2)"),
        ("return 0.5", "returned shape ()"),
        ("pass", "posterior in mine.py returned nothing"),
        ("return x[:, 0, 0] * 1j", "returned values of type complex128"),
        ("return x[:, 0, 0] * 0 + 1.5", "returned 1.5; return a probability from 0 to 1"),
        ("return np.where(x[:, 0, 0] > 0.9999, np.nan, 0.5)", "returned nan"),
        ("return x[:, 9, 0]", "failed in mine.py, line 3 (IndexError: index 9 is out of bounds"),
        ("raise SystemExit(3)", "line 3 (SystemExit: 3)"),
        ("return np.random.rand(len(x))", "different values in different calls"),
        ("return abs(x[:, 1, 0]) / abs(x[:, 1, 0]).sum()", "different values in different calls"),
        ("return abs(x[:, 1, 0] * x[:, 0, 1])", "task.inputs: posterior in mine.py depends on inputs that are not"),
    ],
)
def test_bad_functions_are_explained(body, message):
    with pytest.raises(InputError, match=re.escape(message)):
        prepare(config(f"import numpy as np\ndef posterior(x):\n    {body}\n", "task.inputs=[[1, 0]]"))


@pytest.mark.parametrize(
    ("text", "override", "message"),
    [
        (TILTED, "task.function=posterio", "mine.py has no function 'posterio'; did you mean posterior?"),
        ("posterior = 3", "seed=0", "mine.py has no function 'posterior'; define it there"),
        ("def posterior(x:\n", "seed=0", "(SyntaxError: '(' was never closed (mine.py, line 1))"),
        ("import my_helpers", "seed=0", "No module named 'my_helpers'); it can import installed packages only"),
        ("\n\n# \xff", "seed=0", "task.path: mine.py is not UTF-8 text"),
        ("#" * (2**20 + 1), "seed=0", "over the limit of 1 MB"),
        (TILTED, "task.path=absent.py", "task.path: there is no file"),
        (TILTED, "task.pairs=[1, 1]", "task.pairs: give a list of 1 to 32 pairs [p, K]"),
        (TILTED, "task.inputs=[[4, 0]]", "task: the input [4, 0] is outside"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_files_and_keys_are_explained(text, override, message):
    with pytest.raises(InputError, match=re.escape(message)):
        prepare(config(text, override))
