"""Draws the chart of the manual: `benches/run | python3 benches/chart.py > docs/performance.svg`."""

import math
import re
import sys
from html import escape

# The start of a row that `benches/run` prints, a word that it holds, and what the chart calls it.
ROWS = [
    ("read_file", "Hermes", "read_file, against Hermes"),
    ("definitions, time", "Hermes", "Start to definitions, against Hermes"),
    ("one turn  ", "Agents SDK", "An agent's turn, against the Agents SDK"),
    ("round trip, 2026", "FastMCP", "An MCP call, against FastMCP"),
    ("terminal", "Hermes", "terminal, against Hermes"),
    ("", " rig ", "A call through a session, against rig"),
    ("round trip, 2026", "rmcp", "An MCP call, against rmcp"),
    ("a cold build", "rmcp", "A cold build, against rmcp"),
]
ONE, DECADE, STEP = 380, 120, 26


def times_faster(lines: list[str], start: str, word: str) -> float:
    for line in lines:
        found = re.search(r"([\d.]+)x( faster)?", line)
        if found and line.lstrip().startswith(start) and word in line:
            return float(found[1]) if found[2] else 1 / float(found[1])
    sys.exit(f"there is no row `{start}` with `{word.strip()}`: run every case")


def text(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def main() -> None:
    lines = sys.stdin.readlines()
    bars = [(times_faster(lines, start, word), name) for start, word, name in ROWS]
    bottom = 44 + STEP * len(bars)
    parts = [text(16, 24, "start", "How many times faster toolrack is (log scale)")]
    for power in range(4):
        x = ONE + DECADE * power
        parts.append(f'<path d="M{x} 38V{bottom}" stroke="#ccc"/>')
        parts.append(text(x, bottom + 16, "middle", f"{10**power:,}"))
    for row, (ratio, name) in enumerate(sorted(bars, reverse=True)):
        y, end = 56 + STEP * row, ONE + DECADE * math.log10(ratio)
        colour = "#2b6cb0" if ratio >= 1 else "#c05621"
        bar = f'd="M{ONE} {y}H{end:.0f}" stroke="{colour}" stroke-width="16"'
        parts += [text(16, y + 4, "start", name), f"<path {bar}/>"]
        parts.append(text(max(end, ONE) + 6, y + 4, "start", f"{ratio:.3g}"))
    size = f'width="780" height="{bottom + 28}"'
    font = 'font-family="sans-serif" font-size="13"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>')
    print(f'<rect {size} fill="#fff"/>', *parts, "</svg>", sep="\n")


main()
