"""Turn the rows that `compare --save` wrote into the manual's tables and chart. The chart needs matplotlib.

Each cell is the median of the rows for its spelling, size and processor. --page replaces what stands between the lines
`<!-- means -->` and `<!-- /means -->`, and between `<!-- kernels -->` and `<!-- /kernels -->`.
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, median, mode

from .compare import Row
from .suite import PEERS

# The rows of one size and processor, by the spelling's name.
Series = dict[str, list[Row]]
LARGE = "Figure"


def load(runs: list[Path]) -> dict[str, Series]:
    """The series by their columns' titles, with the large size on this processor first."""
    rows = [Row(**json.loads(line)) for run in runs for line in run.read_text().splitlines()]
    if wrong := [row for row in rows if row.fault]:
        raise SystemExit(f"{wrong[0].name} has no figure: {wrong[0].fault}")
    series: dict[str, Series] = defaultdict(lambda: defaultdict(list))
    for row in sorted(rows, key=lambda row: (row.cpu != "native", row.small, row.name)):
        flags = ["--small"] * row.small + [f"--cpu {row.cpu}"] * (row.cpu != "native")
        series[f"`{' '.join(flags)}`" if flags else LARGE][row.name].append(row)
    if LARGE not in series:
        raise SystemExit("no run is of the large size on this processor")
    return series


def figures(series: Series, group: str = "") -> list[float]:
    prefix = group and f"{group}/"
    return [median(row.figure for row in rows) for name, rows in series.items() if name.startswith(prefix)]


def groups(series: Series) -> list[str]:
    return sorted({name.split("/")[0] for name in series})


def table(titles: list[str], text_columns: int, rows: list[list[str]]) -> str:
    rule = "|" + "---|" * text_columns + "--:|" * (len(titles) - text_columns)
    lines = [f"| {' | '.join(cells)} |" for cells in [titles, *rows]]
    return "\n".join([lines[0], rule, *lines[1:]])


def means(series: dict[str, Series]) -> str:
    rows = []
    for group in [*groups(series[LARGE]), ""]:
        own = figures(series[LARGE], group)
        cells = [group or "all", str(len(own)), f"{min(own):.2f}", str(sum(figure < 0.9 for figure in own))]
        columns = [figures(column, group) for column in series.values()]
        rows.append(cells + [f"{geometric_mean(column):.2f}" if column else "" for column in columns])
    return table(["Group", "Programs", "Least", "Below 0.9", "Mean", *list(series)[1:]], 1, rows)


def kernels(series: dict[str, Series]) -> str:
    rows = []
    for name, runs in series[LARGE].items():
        peer = mode(run.peer for run in runs)
        times = [f"{1000 * median(run.seconds[who] for run in runs):.1f}" for who in [peer, "ours"]]
        columns = [[run.figure for run in column.get(name, [])] for column in series.values()]
        rows.append([name, PEERS[peer], *times, *(f"{median(column):.2f}" if column else "" for column in columns)])
    return table(["Program", "Fastest peer", "Peer, ms", "Saccade, ms", *series], 2, rows)


def draw(series: Series, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": ""})
    names = groups(series)
    picture, axes = plt.subplots(figsize=(7, 1 + 0.7 * len(names)), layout="constrained")
    for line, group in enumerate(names):
        own = sorted(figures(series, group))
        # Neighbours take different heights, so that none hides another.
        axes.scatter(own, [line + 0.1 * (at % 5 - 2) for at in range(len(own))], s=14, color="C0", alpha=0.7)
        mean = geometric_mean(own)
        axes.vlines(mean, line - 0.3, line + 0.3, color="C3")
        axes.text(mean, line - 0.33, f"{mean:.2f}", color="C3", ha="center")
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("The fastest peer's time over Saccade's: a dot for each program, and the mean")
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.6)
    axes.spines[["top", "right"]].set_visible(False)
    picture.savefig(path, metadata={"Date": None})


def main(parser: argparse.ArgumentParser) -> int:
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--page", type=Path, help="a Markdown file to update, in place of printing the tables")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    options = parser.parse_args()
    series = load(options.runs)
    tables = {"means": means(series), "kernels": kernels(series)}
    if options.page:
        page = options.page.read_text()
        for name, text in tables.items():
            found = re.search(f"<!-- {name} -->\n(.*?)<!-- /{name} -->", page, re.S)
            if not found:
                raise SystemExit(f"{options.page} lacks the lines `<!-- {name} -->` and `<!-- /{name} -->`")
            page = f"{page[: found.start(1)]}\n{text}\n\n{page[found.end(1) :]}"
        options.page.write_text(page)
    else:
        print("\n\n".join(tables.values()))
    if options.chart:
        draw(series[LARGE], options.chart)
    return 0
