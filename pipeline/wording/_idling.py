"""The warning that a reserved GPU would idle."""

from pipeline.learners import GpuWork
from pipeline.study import IdleGpu


def on_idling(idle: IdleGpu) -> str:
    """Its cause and its fix."""
    use, learner = idle.use, f"the {idle.learner} learner"
    if not use.idles:
        return f"resources.gpus: a trial computes on one card, so {idle.n_spare} more would idle; set it to 1"
    fix = "set it to 0" + " once they are embedded, and run again" * idle.embeds
    if use.work is GpuWork.sample:
        cause = f"a card pays for {learner} from {use.least_rows:,} rows, and the largest n is {use.n_rows:,}"
    elif use.work is GpuWork.batches:
        cause = f"at these sizes a card pays for {learner} from batches of {use.least_rows:,} rows, not {use.n_rows:,}"
        fix += ", or raise learner.batch_size"
    else:
        cause = f"{learner} trains on the CPU"
    return f"resources.gpus: the GPU would idle{' after it has embedded the texts' * idle.embeds}, as {cause}; {fix}"
