"""Draws the ratios of a benchmark run."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from measure import Row


def draw(rows: list[Row], peer: str, path: Path) -> None:
    rows = sorted(rows, key=lambda row: row.ratios()[1])
    figure = Figure(figsize=(9, 1.2 + 0.24 * len(rows)), layout="constrained")
    for column, axes in enumerate(figure.subplots(1, 2, sharey=True)):
        ratios = [row.ratios()[column] for row in rows]
        bars = axes.barh(
            [row.name for row in rows], [x - 1 for x in ratios], left=1, color="#3572a5"
        )
        axes.bar_label(bars, [f"{x:.1f}" for x in ratios], padding=3)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(
            xscale="log",
            xlim=(0.5, 100),
            title=("Compile", "Run")[column],
            xlabel=f"times as fast as {peer}",
        )
        axes.set_xticks([1, 2, 5, 10, 20, 50], ["1", "2", "5", "10", "20", "50"])
        axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "hlod"}):
        figure.savefig(path, metadata={"Date": None})
