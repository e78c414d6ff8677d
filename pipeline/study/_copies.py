"""Taking in a copy of a study's folder that was made elsewhere."""

from contextlib import ExitStack
from pathlib import Path

from pipeline.core import InputError, write_atomically
from pipeline.study._folder import StudyFolder


def take_in(copy: Path, target: Path) -> list[Path]:
    """Bring `target` up to the copy, which is a study or a folder of them, if that loses nothing. Gives the studies.

    A report is left to be written anew, as that knows which files are the user's own.
    """
    found = [copy / "study.json"] if (copy / "study.json").exists() else sorted(copy.glob("*/study.json"))
    pairs = [(StudyFolder(path.parent), StudyFolder(target / path.parent.relative_to(copy))) for path in found]
    pairs = [(theirs, ours) for theirs, ours in pairs if theirs.trials.exists()]
    if StudyFolder(target).manifest.exists() and any(ours.path != target for _, ours in pairs):
        raise InputError(f"--out: {target} holds another study, and these are several; choose another --out")
    with ExitStack() as locks:
        for theirs, ours in pairs:
            locks.enter_context(ours.locked())
            if ours.manifest.exists():
                _refuse_to_lose(theirs, ours)
        for theirs, ours in pairs:
            ours.models.mkdir(exist_ok=True)
            ours.logs.mkdir(exist_ok=True)
            # In a study's own order of writing, so that a fetch that is cut short can be repeated.
            state = [theirs.manifest, theirs.config, *theirs.models.glob("*"), *theirs.logs.glob("*")]
            for path in (*state, theirs.journal, theirs.curves, theirs.trials):
                write_atomically(ours.path / path.relative_to(theirs.path), path.read_bytes())
    return [ours.path for _, ours in pairs]


def _refuse_to_lose(theirs: StudyFolder, ours: StudyFolder) -> None:
    if ours.id != theirs.id:
        raise InputError(f"--out: {ours.path} holds another study, which would be lost; choose another --out")
    had = {result.key for result in ours.read_results()} if ours.trials.exists() else set()
    if extra := had - {result.key for result in theirs.read_results()}:
        raise InputError(f"--out: {ours.path} has {len(extra)} trials that the cluster lacks; choose another --out")
