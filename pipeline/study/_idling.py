"""Whether a study would leave the GPUs that it reserves idle."""

from typing import NamedTuple

from pipeline.core import OPEN_SIZES, Sizes
from pipeline.learners import GpuUse
from pipeline.study._study import Study


class IdleGpu(NamedTuple):
    """Why reserved GPUs would idle."""

    learner: str  # its kind
    use: GpuUse  # by the fits that take longest; if it is enough, only the spare cards idle
    n_spare: int  # of a trial's cards, as it computes on one
    embeds: bool  # whether a card first runs a language model over the texts


def idle_gpu(study: Study) -> IdleGpu | None:
    """None if it reserves no GPU, or if its largest fits, which take most of its time, keep one busy.

    Baselines are no reason to reserve one, as they run on the CPU. Nor are static embeddings, which are looked up.
    """
    config, n_samples = study.config, study.sample_sizes[-1]
    if not config.resources.gpus:
        return None
    use = config.learner.gpu_use(study.workload(n_samples), _main_sizes(study, n_samples), study.mode)
    n_spare = max(int(config.resources.gpus) - 1, 0)
    embeds = bool(config.embedding and config.embedding.states == "contextual")
    return IdleGpu(config.learner.kind, use, n_spare, embeds) if use.idles or n_spare else None


def _main_sizes(study: Study, n_samples: int) -> Sizes:
    """The largest that are searched, unless the few fits of the theorem's setting take longer than all the others."""

    def seconds(sizes: Sizes) -> float:
        return study.cost(n_samples, sizes).seconds

    space, seeds, prescribed = study.space_at(n_samples), study.n_seeds(n_samples), study.prescription(n_samples)
    searched = space.point(space.n_points - 1).sizes
    if study.open_setting:
        searched = max(searched, OPEN_SIZES, key=seconds)
    if not prescribed or study.skip(n_samples, prescribed):
        return searched
    n_others = study.n_search_trials(n_samples) * study.fits_per_search_trial + seeds
    return prescribed if seeds * seconds(prescribed) > n_others * seconds(searched) else searched
