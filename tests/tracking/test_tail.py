"""Reading results from a folder while they are written."""

from contextlib import closing

from mirrors import folder_with
from support import result_of

from pipeline.core import Sizes
from pipeline.tracking._tail import Tail
from pipeline.trial import Point, TrialSpec

CURVE = (Point(1, 2, 0.3, 0.5), Point(2, 2, 0.2, 0.4))
RESULTS = [
    result_of(TrialSpec("refit", 60, Sizes(2, 1, 1, 20, 8), seed), 0.1, curve=CURVE, note=note)
    for seed, note in enumerate(["", 'two\nlines, "quoted"\n', "größer"])
]


def test_rows_that_arrive_byte_by_byte_are_read_once_and_whole():
    folder, read = folder_with(RESULTS), []
    contents = {path: path.read_bytes() for path in (folder.curves, folder.trials)}
    for path in contents:
        path.write_bytes(b"")
    with closing(Tail(folder)) as tail:
        for path, content in contents.items():
            with path.open("ab", buffering=0) as file:
                for byte in content:
                    file.write(bytes([byte]))
                    read += tail.read()
    assert read == RESULTS


def test_a_table_that_is_replaced_gives_only_what_is_new():
    folder = folder_with(RESULTS[:2])
    with closing(Tail(folder)) as tail:
        assert tail.read() == RESULTS[:2]
        folder.write_results(RESULTS[::-1])
        assert (tail.read(), tail.read()) == (RESULTS[2:], [])
        again = RESULTS[0].model_copy(update={"finished_at": 2e9, "curve": CURVE[:1]})
        folder.write_results([again, *RESULTS[1:]])
        assert tail.read() == [again]
