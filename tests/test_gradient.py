import numpy as np
from support import tiny

from pipeline.core import Sizes
from pipeline.fit import Gradient

SIZES = Sizes(n_heads=4, n_copies=1, n_layers=2, max_nonzeros=60, d_ff=8)


def test_a_monitor_sees_every_milestone_and_changes_nothing():
    data, learner = tiny()[1].source.training(200, 0), Gradient(steps=108)
    seen = []
    watched = learner.fit(data, SIZES, 0, monitor=lambda milestone: seen.append(milestone) is None)
    assert [milestone.step for milestone in seen] == list(range(4, 109, 4))
    assert all(milestone.classifier.nnz <= SIZES.max_nonzeros for milestone in seen)
    np.testing.assert_array_equal(watched.regress(data.x), learner.fit(data, SIZES, 0).regress(data.x))
