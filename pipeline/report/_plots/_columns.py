"""What the columns of real data do to the winning model."""

from matplotlib.figure import Figure

from pipeline.explain import EffectCharts
from pipeline.report._findings import Findings
from pipeline.report._plots._canvas import Drawing, Drawn


def effects(findings: Findings) -> Drawn:
    if not findings.model or not (charts := EffectCharts(findings.model)).height:
        return None
    charts.draw(figure := Figure((charts.width, charts.height)))
    caption = (
        "The winning model's columns, measured on its training rows. These describe the model, and not causes. Where "
        "columns go together, changing one alone makes rows unlike any real one. hardmax explain gives the formula."
    )
    return Drawing(figure, caption)
