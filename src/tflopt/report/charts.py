"""Charts as inline SVG and HTML. Every label is escaped here."""

from collections.abc import Sequence
from html import escape

SERIES = ("before", "after")
_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _MARGIN = 860, 260, 70, 34, 12


def amount(number: float, unit: str = "") -> str:
    """Three digits with a decimal prefix: 1.95 MB, 616 M."""
    for prefix, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= max(size * 0.9995, 0 if unit else 1e5):
            return f"{number / size:.3g} {prefix}{unit}"
    return f"{number:,.0f} {unit}".rstrip()


def paired_bars(rows: Sequence[tuple[str, int, int]], largest: int, unit: str = "") -> str:
    """A label with a bar for before and one for after."""

    def bar(series: str, value: int) -> str:
        width = f"calc((100% - 5em) * {value / max(largest, 1):.4f})"
        mark = f'<span class="bar {series}" style="width:{width}"></span>'
        return f'<div title="{series}: {value:,}">{mark}{amount(value, unit)}</div>'

    return "".join(
        f'<div class="pair"><div>{escape(label)}</div>'
        f"<div>{''.join(map(bar, SERIES, values))}</div></div>"
        for label, *values in rows
    )


def memory_chart(timelines: Sequence[Sequence[int]]) -> str:
    """Live bytes at each operator, one stepped line for each series."""
    steps, peak = max(map(len, timelines)), max(*map(max, timelines), 1)

    def x(step: float) -> float:
        return round(_LEFT + (_WIDTH - _LEFT - 2 * _MARGIN) * step / steps, 1)

    def y(size: float) -> float:
        return round(_MARGIN + (_HEIGHT - _BOTTOM - _MARGIN) * (1 - size / peak), 1)

    parts = []
    for size in (0, peak / 2, peak):
        parts.append(f'<path class="grid" d="M{_LEFT} {y(size)}H{x(steps)}"/>')
        parts.append(_label(_LEFT - 8, y(size) + 4, "end", amount(size, "B")))
    parts += [_label(x(step), y(0) + 16, "middle", f"{step:,}") for step in (0, steps // 2, steps)]
    parts.append(_label(x(steps / 2), _HEIGHT - 2, "middle", "operators run"))
    for series, timeline in zip(SERIES, timelines, strict=True):
        moves = "".join(f"V{y(size)}H{x(step + 1)}" for step, size in enumerate(timeline))
        title = f"<title>{series}: at most {max(timeline):,} bytes</title>"
        parts.append(f'<path class="line {series}" d="M{_LEFT} {y(0)}{moves}">{title}</path>')
    frame = f'viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Memory over time"'
    return f"<svg {frame}>{''.join(parts)}</svg>"


def _label(x: float, y: float, anchor: str, text: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
