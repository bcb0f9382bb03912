"""Draws the ratios of the main tables in `docs/benchmarks.md`. It needs matplotlib."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[1] / "docs"
JOBS = ["load", "shuffle", "convert", "write", "messages", "arrays"]


def ratios() -> list[tuple[str, float, float]]:
    rows, job = [], None
    for line in (DOCS / "benchmarks.md").read_text().splitlines():
        cells = [cell.strip(" *") for cell in line.split("|")[1:-1]]
        if not cells or cells[-1] == "repeated":
            job = cells[0] if cells else None
        elif job in JOBS and cells[0] != "-":
            rows.append((f"{job}: {cells[0]}", float(cells[-2]), float(cells[-1])))
    return rows


def main() -> None:
    names, first, repeated = zip(*ratios(), strict=True)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 9})
    figure, axes = plt.subplots(figsize=(7, 0.22 * len(names) + 0.6), layout="constrained")
    axes.barh(names, repeated, color="#2b7bba", label="repeated runs")
    axes.scatter(first, names, marker="|", s=110, color="black", label="first run in a fresh process")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set(xlabel="times as fast as the fastest peer; left of the line it is slower", ylim=(len(names) - 0.4, -0.6))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(DOCS / "images/benchmarks.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
