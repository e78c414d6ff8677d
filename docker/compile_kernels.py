"""Fill the cache of kernels, by doing what a worker does when it starts."""

from pipeline.learners import TRAINERS, Spline

for learner in (*TRAINERS.values(), Spline()):
    learner.warm_up("cpu")
