"""Draws the ratios in `docs/benchmarks.md` beside their aims. It needs matplotlib."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[1] / "docs"


def ratios() -> list[tuple[str, float, float]]:
    rows, header = [], []
    for line in (DOCS / "benchmarks.md").read_text().splitlines():
        cells = [cell.strip(" *") for cell in line.split("|")[1:-1]]
        if "aim" in cells or not cells:
            header = cells
        # Tables of queries and of stores have aims too, but no ratio to the fastest peer.
        elif header[-3:-1] == ["times as fast", "aim"] and header[0] != "ray" and cells[-2] not in ("", "-"):
            rows.append((f"{header[0].replace('_', ' ')}: {cells[0]}", float(cells[-3]), float(cells[-2])))
    return rows


def main() -> None:
    names, found, aims = zip(*ratios(), strict=True)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 9})
    figure, axes = plt.subplots(figsize=(7, 0.24 * len(names) + 0.6), layout="constrained")
    axes.barh(
        names, found, color=["#2b7bba" if ratio >= aim else "#e69f00" for ratio, aim in zip(found, aims, strict=True)]
    )
    axes.scatter(aims, names, marker="|", s=150, color="black", label="aim")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set(xlabel="times as fast as the fastest peer; orange falls short", ylim=(len(names) - 0.4, -0.6))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(DOCS / "benchmarks.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
