"""The arguments of `fit`, `predict`, `explain` and `export`. Each imports its own work, so that --help is quick."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pipeline.core import InputError

models = typer.Typer()


def _about_the_file(text: str, *names: str, metavar: str | None = "COLUMN") -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="How to read the file", show_default=False)


def _about_texts(text: str, metavar: str | None, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Texts", show_default=False)


def _about_classes(text: str, metavar: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Rare or costly classes", show_default=False)


_Data = Annotated[Path, typer.Argument(metavar="DATA", help="CSV, TSV, .xlsx, Parquet, JSON Lines, ARFF, .npz or .ts.")]
_Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model's file, or a study's folder for its winner.")]
_Header = Annotated[
    bool | None, _about_the_file("Whether the first row is names, if unclear.", "--header/--no-header", metavar=None)
]
_Encoding = Annotated[str | None, _about_the_file("Such as cp1252 or utf-16. By default UTF-8.", metavar="NAME")]
_Separator = Annotated[
    str | None, _about_the_file("Such as | or `space`. By default a comma, a semicolon or a tab.", metavar="SIGN")
]
_Decimal = Annotated[
    Literal["point", "comma"] | None, _about_the_file("The decimal mark, if unclear, as in 1.800.", metavar=None)
]
_Positive = Annotated[str | None, _about_classes("The class to look for. Of two, by default the second.", "CLASS")]
_Threshold = Annotated[float | None, _about_classes("Predict the positive class from this probability on.", "P")]
_Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of the text.")]


@models.command()
def fit(
    data: _Data,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to write the model, such as model.safetensors.")],
    test: Annotated[Path | None, typer.Option(metavar="DATA", help="A file of test rows.")] = None,
    test_share: Annotated[
        float | None, typer.Option(metavar="SHARE", help="Of the rows to test on. By default 0.2; 0 skips the test.")
    ] = None,
    folds: Annotated[
        int | None, typer.Option(min=2, max=20, metavar="K", help="Test on all rows, by cross-validation.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the calibration: .svg, .png or .pdf.")] = None,
    max_nonzeros: Annotated[
        int | None, typer.Option(min=1, metavar="L_n", help="The most nonzero weights in each encoder.")
    ] = None,
    trade_off: Annotated[bool, typer.Option("--trade-off", help="Also show the errors of smaller models.")] = False,
    smallest: Annotated[
        bool, typer.Option("--smallest", help="Take the smallest of those within one standard error of the best.")
    ] = False,
    trainer: Annotated[Literal["grow", "gradient"], typer.Option(help="The algorithm that fits it.")] = "grow",
    seed: Annotated[int, typer.Option(min=0, max=2**31, metavar="N", help="Decides the split and the fit.")] = 0,
    device: Annotated[str, typer.Option(metavar="NAME", help="Where to train: cpu, cuda, cuda:1, or auto.")] = "cpu",
    as_json: _Json = False,
    positive: _Positive = None,
    threshold: _Threshold = None,
    class_weight: Annotated[
        list[str] | None, _about_classes("`balanced`, or as in yes=5, which is repeatable.", "CLASS=WEIGHT")
    ] = None,
    weights: Annotated[str | None, _about_the_file("How much each row counts, in training and in the test.")] = None,
    label: Annotated[str | None, _about_the_file("What to predict. By default the last column.")] = None,
    header: _Header = None,
    encoding: _Encoding = None,
    separator: _Separator = None,
    decimal: _Decimal = None,
    shape: Annotated[str | None, _about_the_file("A row is l tokens of d cells, as in 24x1.", metavar="LxD")] = None,
    id_column: Annotated[
        str | None, _about_the_file("With --position: a row is a token of this sequence.", "--id")
    ] = None,
    position: Annotated[str | None, _about_the_file("What orders a sequence's rows.")] = None,
    group: Annotated[str | None, _about_the_file("Rows with the same value stay on one side of the split.")] = None,
    ignore: Annotated[list[str] | None, _about_the_file("It is no input. Repeatable.")] = None,
    categorical: Annotated[list[str] | None, _about_the_file("Its values are categories. Repeatable.")] = None,
    symbols: Annotated[list[str] | None, _about_the_file("Each character is a token, as in DNA. Repeatable.")] = None,
    text: Annotated[
        list[str] | None, _about_texts("It holds the text, if that is unclear. Repeatable.", "COLUMN")
    ] = None,
    polarity: Annotated[
        bool, _about_texts("1 and 2 stars are negative, 4 and 5 positive; 3 are left out.", None, "--polarity")
    ] = False,
    embedding: Annotated[
        str | None, _about_texts("A Hugging Face model's name or folder. By default all-MiniLM-L6-v2.", "MODEL")
    ] = None,
    states: Annotated[
        Literal["contextual", "static", "words"] | None,
        _about_texts("Its last layer's, or its word embeddings; `words` makes each a token.", None),
    ] = None,
    segments: Annotated[str | None, _about_texts("A text is l runs of d numbers. By default 2x32.", "LxD")] = None,
) -> None:
    """Train one model on a file, and test it beside logistic regression and boosting. Needs no Ray."""
    from pipeline.cli._fit import Fitting, fit_file
    from pipeline.files import Reading

    if test_share is not None and not 0 <= test_share <= 0.5:
        raise InputError(f"--test-share: got {test_share:g}; give a share from 0 to 0.5")
    columns = {"label": label, "id": id_column, "position": position, "group": group}
    lists = {"ignore": ignore, "categorical": categorical, "symbols": symbols, "text": text}
    lists = {option: names or None for option, names in lists.items()}
    others: dict[str, Any] = {"header": header, "encoding": encoding, "separator": separator, "decimal": decimal}
    others["polarity"] = polarity
    others["shape"] = _shape(shape, "--shape", "the tokens in a row and the cells in a token, as in 24x1")
    fitting = Fitting(
        data=data,
        reading=Reading.model_validate(columns | lists | others),
        weights=weights,
        embedding=_embedding(embedding, states, segments),
        test=test,
        test_share=test_share,
        folds=folds,
        trainer=trainer,
        max_nonzeros=max_nonzeros,
        trade_off=trade_off,
        smallest=smallest,
        class_weight=_class_weight(class_weight),
        positive=positive,
        threshold=threshold,
        seed=seed,
        device=device,
    )
    fit_file(fitting, out, plot, as_json)


def _class_weight(given: list[str] | None) -> str | dict[str, float] | None:
    if not given or given == ["balanced"]:
        return given[0] if given else None
    try:
        return {label: float(weight) for label, weight in (pair.rsplit("=", 1) for pair in given)}
    except ValueError:
        fix = "give `balanced` alone, or a class and its weight, as in yes=5"
        raise InputError(f"--class-weight: got {' and '.join(map(repr, given))}; {fix}") from None


def _embedding(name: str | None, states: str | None, segments: str | None) -> Any:
    from pipeline.pretrained import MAX_SEGMENTS, Embedding, anchored

    what = "the runs in a text and the numbers for a run, from 1x1 to {}x{}".format(*MAX_SEGMENTS)
    seq_len, d_token = _shape(segments, "--segments", what, MAX_SEGMENTS) or (None, None)
    keys = {"model": name and anchored(name, Path()), "states": states, "l": seq_len, "d": d_token}
    given = {key: value for key, value in keys.items() if value}
    return Embedding.model_validate(given) if given else None


def _shape(text: str | None, flag: str, what: str, most: tuple[int, int] = (10**9, 10**9)) -> tuple[int, int] | None:
    if text is None:
        return None
    sizes = re.fullmatch(r"\s*([1-9]\d{0,8})\s*[xX,]\s*([1-9]\d{0,8})\s*", text)
    if not sizes or int(sizes[1]) > most[0] or int(sizes[2]) > most[1]:
        raise InputError(f"{flag}: got {text!r}; give {what}")
    return int(sizes[1]), int(sizes[2])


@models.command()
def predict(
    model: _Model,
    data: _Data,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write. By default stdout.")] = None,
    reasons: Annotated[
        int, typer.Option(min=0, max=20, metavar="N", help="Add each row's N main reasons for its class. For tables.")
    ] = 0,
    positive: _Positive = None,
    threshold: _Threshold = None,
    header: _Header = None,
    encoding: _Encoding = None,
    separator: _Separator = None,
    decimal: _Decimal = None,
    embedding: Annotated[
        str | None, _about_texts("Where the pretrained model is now, if it has moved.", "MODEL")
    ] = None,
) -> None:
    """Print the prediction and the classes' probabilities for each sample of a file, as CSV."""
    from pipeline.cli._predict import predict_file
    from pipeline.files import Reading

    reading = Reading(header=header, encoding=encoding, separator=separator, decimal=decimal)
    predict_file(model, data, reading, out, embedding, reasons, positive, threshold)


@models.command()
def explain(
    model: _Model,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw it, as .svg, .png or .pdf.")] = None,
    as_json: _Json = False,
) -> None:
    """Print a model as a formula in the data's own columns, with the columns that matter and its circuit."""
    from pipeline.cli._explain import print_explanation
    from pipeline.cli._models import load_model

    print_explanation(load_model(model), out, as_json)


@models.command()
def export(
    model: _Model,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write: model.onnx, or model.py.")],
) -> None:
    """Write a model with its preprocessing as ONNX, or as a Python module that imports nothing."""
    from pipeline.cli._export import export_model

    export_model(model, out)
