"""Whether a study would leave the GPUs that it reserves idle."""

from typing import NamedTuple

from pipeline.core import OPEN_SIZES
from pipeline.learners import GpuUse
from pipeline.study._study import Study


class IdleGpu(NamedTuple):
    """Why reserved GPUs would idle."""

    learner: str  # its kind
    use: GpuUse  # by the fit that has most for a card to do; if that is enough, only the spare cards idle
    n_spare: int  # of a trial's cards, as it computes on one
    embeds: bool  # whether a card first runs a language model over the texts


def idle_gpu(study: Study) -> IdleGpu | None:
    """None if it reserves no GPU, or if its largest fits, which take most of its time, keep one busy.

    Baselines are no reason to reserve one, as they run on the CPU. Nor are static embeddings, which are looked up.
    """
    config, n_samples = study.config, study.sample_sizes[-1]
    if not config.resources.gpus:
        return None
    space = study.space_at(n_samples)
    largest = [space.point(space.n_points - 1).sizes, study.prescription(n_samples), study.open_setting and OPEN_SIZES]
    uses = (config.learner.gpu_use(study.workload(n_samples), sizes, study.mode) for sizes in largest if sizes)
    use, n_spare = min(uses, key=lambda use: use.least_rows), max(int(config.resources.gpus) - 1, 0)
    embeds = bool(config.embedding and config.embedding.states == "contextual")
    return IdleGpu(config.learner.kind, use, n_spare, embeds) if use.idles or n_spare else None
