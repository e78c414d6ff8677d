"""Real data that needs no download: the images of handwritten digits that come with scikit-learn."""

from typing import Literal

from pipeline.data._file import RealTask
from pipeline.data._table_source import TableSource
from pipeline.files import Layout, Samples


class DigitsTask(RealTask):
    """A token is a row of pixels. The columns have the names that `load_digits(as_frame=True)` gives them."""

    kind: Literal["digits"]

    def open(self, seed: int) -> TableSource:
        from sklearn.datasets import load_digits  # slow to import

        digits = load_digits()
        columns = tuple(digits.feature_names)
        layout = Layout(8, 8, columns, label="target", all_columns=(*columns, "target"))
        samples = Samples(layout, digits.images, digits.target, tuple(digits.target_names.tolist()))
        return TableSource(samples, "scikit-learn's digits", seed)
