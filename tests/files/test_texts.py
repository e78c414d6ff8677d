"""Files of labelled texts, and files of texts to predict."""

import csv
import gzip
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from language import reviews

from pipeline.core import InputError
from pipeline.files import FLAGS, Reading, _source, read_pair, read_samples, stream_samples

AWKWARD = ['" Opened and never closed.', "Soup, bread; and 3.5 more", 'She said "no" twice', "", "Next\x85line, 好吃"]
TEXTS = [*AWKWARD, *reviews(35)[0], "NA", 'It ends in a quote"']
LABELS = ["bad", "good"] * 21
FRAME = pd.DataFrame({"review": TEXTS, "mood": LABELS})
PLAIN = "".join(map("{}\t{}\n".format, TEXTS, LABELS))


def write(content, name="texts.txt"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def read(content, **options):
    return read_samples(write(content), Reading(**options), FLAGS)


def as_zhang(rows):
    csv.writer(text := StringIO(), quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


def pairs(samples):
    return [(text, samples.classes[label]) for text, label in zip(samples.texts, samples.labels, strict=True)]


FORMS = {
    "unquoted tabs": PLAIN,
    "windows": "\ufeff" + PLAIN.replace("\n", "\r\n").rstrip(),
    "gzip": gzip.compress(PLAIN.encode(), mtime=0),
    "blank lines": "\n" + PLAIN.replace("\n", "\n\n") + "\t\n",
    "title and header": "Reviews of 2020\n\nreview\tmood\n" + PLAIN,
    "a class as a name": "text\tbad\n" + PLAIN,
    "label first": "".join(map("{}\t{}\n".format, LABELS, TEXTS)),
    "commas": FRAME.to_csv(index=False),
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "quoted tabs": FRAME.to_csv(index=False, sep="\t", header=False),
    "index": FRAME.to_csv(),
    "counted names": FRAME.set_axis([0, 1], axis=1).to_csv(),
    "empty column": FRAME.assign(**{"": ""}).to_csv(index=False),
    "zhang": as_zhang(zip(LABELS, TEXTS, strict=True)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_text_arrives_as_it_was_written(form):
    samples = read(FORMS[form])
    assert pairs(samples) == list(zip(TEXTS, LABELS, strict=True))
    (again,) = stream_samples(Path("texts.txt"), samples.layout, Reading(), FLAGS, samples.classes)
    assert again.texts.tolist() == TEXTS


@pytest.mark.parametrize("name", ["texts.parquet", "texts.jsonl"])
def test_typed_files_hold_texts_too(name):
    frame = FRAME.replace("", None)
    frame.to_parquet(name) if name.endswith("parquet") else frame.to_json(name, orient="records", lines=True)
    assert read_samples(Path(name), Reading(), FLAGS).texts.tolist() == TEXTS


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("order", [["review", "mood"], ["mood", "review"]])
def test_a_quoted_text_may_be_long_and_have_paragraphs(separator, order):
    texts = ['One, "two"\n\nthree\nfour', "word " * 100_000 + "end", "a\ttab in it", *TEXTS[3:]]
    assert read(FRAME.assign(review=texts)[order].to_csv(index=False, sep=separator)).texts.tolist() == texts
    assert csv.field_size_limit() == 131_072


@pytest.mark.parametrize("chunk_cells", [2, 2**20])
def test_quotation_marks_in_different_rows_of_tabs_are_no_pair(monkeypatch, chunk_cells):
    monkeypatch.setattr(_source, "CHUNK_CELLS", chunk_cells)
    rows = [("bad", "A title", '"Opened here'), ("good", "No marks", "in here"), ("bad", 'Closed there"', "and more")]
    samples = read("".join("\t".join(row) + "\n" for row in rows), text=["2", "3"], header=False)
    assert pairs(samples) == [(f"{title} {text}", label) for label, title, text in rows]


def test_a_first_row_with_an_empty_text_is_no_title():
    assert pairs(read("good\t\n" + FORMS["label first"]))[0] == ("", "good")


def test_zhangs_title_and_content_are_one_text_and_its_line_breaks_are_restored():
    rows = [(1 + row % 3, f"Title number {row}", f'{text}\\nThe \\"end\\"') for row, text in enumerate(TEXTS)]
    samples = read(as_zhang(rows))
    assert pairs(samples)[1] == ('Title number 1 Soup, bread; and 3.5 more\nThe "end"', "2")


def test_polarity_joins_the_stars_on_each_side_and_drops_the_middle():
    stars = as_zhang((1 + row % 5, text) for row, text in enumerate(TEXTS))
    samples, n_training = read_pair(
        write(stars), write(as_zhang([(3, "so so"), (5, "top")]), "test.csv"), Reading(polarity=True), FLAGS
    )
    wanted = [(text, "negative" if row % 5 < 2 else "positive") for row, text in enumerate(TEXTS) if row % 5 != 2]
    assert (pairs(samples), n_training) == ([*wanted, ("top", "positive")], len(wanted))


def test_named_texts_leave_other_columns_out():
    frame = FRAME.assign(id=range(42), short=["tea", "hot tea"] * 21)[["id", "mood", "review", "short"]]
    assert read(frame.to_csv(index=False), text="short", label="mood").texts.tolist() == frame.short.tolist()
    assert read(frame.to_csv(index=False), ignore=["id", "short"]).texts.tolist() == TEXTS


def test_phrases_that_recur_stay_categories():
    samples = read("".join(f"a long name of product {row % 25},{row % 2}\n" for row in range(100)), header=False)
    assert (samples.texts, len(samples.layout.levels[0])) == (None, 25)


def test_a_table_with_decimal_commas_and_long_categories_stays_one():
    rows = "".join(f"very good quality;{800 + row},{row % 10};{row % 2}\n" for row in range(60))
    assert read("grade;weight;label\n" + rows).layout.columns == ("grade", "weight")


def test_texts_without_spaces_are_found():
    texts = [f"这家店的{chr(0x4E00 + row)}很好吃" for row in range(40)]
    assert read("".join(f"{text},{row % 2}\n" for row, text in enumerate(texts))).texts.tolist() == texts


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (FRAME.assign(id=range(42))[["id", "review", "mood"]].to_csv(index=False), {}, "or in --text to classify"),
        (PLAIN + "no label here\n", {}, "has 1 cell in line 43 and 2 in line 1"),
        (PLAIN + "no label here\t\n", {}, "has no label in line 43"),
        (FORMS["commas"] + '"open,bad\nfine,good\n"x" y,bad\n', {}, "quotation mark in line 44"),
        (PLAIN, {"polarity": True}, "'bad' in line 1, column '2'; --polarity takes 1 to 5 stars"),
        (PLAIN.replace("bad", "1").replace("good", "2"), {"polarity": True}, "polarities already"),
        ("a,b\n1,2\n3,4\n", {"polarity": True}, "--polarity: texts.txt was not found to hold texts"),
        (FORMS["commas"], {"text": "reveiw"}, "did you mean review"),
        (FORMS["commas"], {"text": "review", "label": "review"}, "another option names 'review' too"),
        (FORMS["commas"], {"text": ["review", "mood"]}, "no column left for the label"),
        (FORMS["commas"], {"text": "review", "shape": (1, 1)}, "--shape: a text is a sequence already"),
    ],
    ids=range(11),
)
def test_bad_files_are_refused_with_the_fix(content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


WITH_COMMAS = [
    ["The bill came to $1,200", "Nice food, slow service"],
    ["2019, the worst meal of my life"],
    ["Good, I would go back", "Would I go again, bad"],
    ["Call, text, or email them"],
]
NEW = ["Nice, if cold", "", '"Half quoted', "42"]


@pytest.mark.parametrize("trained_on", ["unquoted tabs", "commas", "zhang"])
@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("\n".join(NEW) + "\n\n", NEW),
        ("Nice, if cold\n", NEW[:1]),
        ("Nice, if cold\nPoor, but hot\n", ["Nice, if cold", "Poor, but hot"]),
        (pd.DataFrame({"text": [*NEW, "two\nlines"]}).to_csv(index=False), [*NEW, "two\nlines"]),
        (pd.DataFrame({"id": range(4), "Text": NEW}).to_csv(), NEW),
        (pd.Series([*NEW, ""]).to_csv(index=False), [*NEW, ""]),
        ('sep=,\ntext,mood\na b c,\n"",""\n', ["a b c"]),
        ("text,mood\na b c,\n,\nd e f,\n,\n", ["a b c", "", "d e f"]),
        *(("\n".join(lines), lines) for lines in WITH_COMMAS),
    ],
    ids=range(12),
)
def test_texts_to_predict_need_no_label(trained_on, content, texts):
    trained = read(FORMS[trained_on])
    chunks = stream_samples(write(content, "new.txt"), trained.layout, Reading(), FLAGS, trained.classes)
    assert np.concatenate([chunk.texts for chunk in chunks]).tolist() == texts


def to_predict(content):
    trained = read(PLAIN)
    (samples,) = stream_samples(write(content, "new.txt"), trained.layout, Reading(), FLAGS, trained.classes)
    return samples.texts.tolist()


@pytest.mark.parametrize("content", ["hot soup\tunknown\nbread\tunknown", "comment\ttruth\nhot soup\tgood\nbread\t?"])
def test_labels_beside_the_texts_may_be_placeholders(content):
    assert to_predict(content) == ["hot soup", "bread"]


@pytest.mark.parametrize(
    "content", ["\n\n", "a\tb\tc", "1\thot soup\n2\tcold soup", "good\thot soup\nbad\tbread", "id,comment\n1,hot soup"]
)
def test_a_file_with_the_texts_elsewhere_is_refused(content):
    with pytest.raises(InputError, match=r"has (no texts|other columns)"):
        to_predict(content)


def test_a_test_files_first_row_is_no_header_for_having_a_new_class():
    with pytest.raises(InputError, match="the training file has no such class"):
        read_pair(write(PLAIN), write("Nice place\tneutral\n" + PLAIN, "test.txt"), Reading(), FLAGS)


def test_many_texts_come_a_few_thousand_at_a_time():
    pd.DataFrame({"text": [f"text {row}" for row in range(5000)]}).to_parquet("new.parquet")
    chunks = list(stream_samples(Path("new.parquet"), read(PLAIN).layout, Reading(), FLAGS))
    assert ([len(chunk) for chunk in chunks], chunks[1].texts[0]) == ([4096, 904], "text 4096")
