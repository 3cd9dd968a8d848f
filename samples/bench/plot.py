"""Draws the section `link` as an SVG: bandwidth against size, a panel for each direction."""
from __future__ import annotations

import math
import statistics

from .figures import Row, size_name

COLOURS = {"pinned": "#555555", "shim": "#0072b2", "bare": "#d55e00"}
LABELS = {"pinned": "pinned", "shim": "Slipstream", "bare": "bare driver"}
PANEL_WIDTH, HEIGHT = 430, 300
LEFT, RIGHT, TOP, BOTTOM = 45, 340, 40, 265
GRID_GB_PER_S = 10


def text(x: float, y: float, words: str, anchor: str, colour: str = "#222222") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def panel(title: str, rows: list[Row], top_gb_per_s: int) -> list[str]:
    def y_of(gb_per_s: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * gb_per_s / top_gb_per_s

    xs = [LEFT + 10 + (RIGHT - LEFT - 10) * i / max(1, len(rows) - 1) for i in range(len(rows))]
    parts = [text(LEFT, TOP - 18, f"{title}, GB/s", "start")]
    for level in range(0, top_gb_per_s + 1, GRID_GB_PER_S):
        parts.append(f'<path d="M{LEFT} {y_of(level):.1f}H{RIGHT}" stroke="#dddddd"/>')
        parts.append(text(LEFT - 6, y_of(level) + 4, str(level), "end"))
    parts += [text(x, BOTTOM + 18, size_name(row.size or 0), "middle") for x, row in zip(xs, rows)]
    label_y = 0.0
    for subject, colour in COLOURS.items():
        ys = [y_of(statistics.median(row.samples[subject])) for row in rows]
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys))
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" '
                     'stroke-width="2"/>')
        parts += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>'
                  for x, y in zip(xs, ys)]
        label_y = max(ys[-1] + 4, label_y + 14)
        parts.append(text(RIGHT + 8, label_y, LABELS[subject], "start", colour))
    return parts


def bandwidth_svg(rows: list[Row]) -> str:
    fastest = max(statistics.median(values) for row in rows for values in row.samples.values())
    top = math.ceil(fastest / GRID_GB_PER_S) * GRID_GB_PER_S
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * PANEL_WIDTH}" '
             f'height="{HEIGHT}" font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>']
    for i, direction in enumerate(("upload", "download")):
        if chosen := [row for row in rows if row.case.startswith(direction)]:
            parts += [f'<g transform="translate({i * PANEL_WIDTH})">',
                      *panel(direction.capitalize(), chosen, top), "</g>"]
    return "\n".join([*parts, "</svg>\n"])
