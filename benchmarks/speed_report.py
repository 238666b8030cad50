"""The rows that speed.py measures, as Markdown tables and as a chart."""

from html import escape
from math import ceil, floor, log2
from statistics import geometric_mean, median

_COLORS = ("#0b62d6", "#62b0e8", "#e07b00", "#7a7a7a", "#2a9d5c", "#b03a8c")
_LEFT, _WIDTH, _TOP, _ROW = 270, 560, 62, 15


def markdown(rows: list[dict]) -> str:
    measured = [row for row in rows if "tools" in row]
    problems = [f"- {row['model']}: {row['skipped']}" for row in rows if "skipped" in row]
    for row in measured:
        failed = {name: tool["error"] for name, tool in row["tools"].items() if "error" in tool}
        problems += [f"- {row['model']}, {name}: {error}" for name, error in failed.items()]
    sections = [_summary(measured), _by_model(measured), "\n".join(problems)]
    return "\n\n".join(filter(None, sections)) + "\n"


def _table(lines: list[list[str]]) -> str:
    head, *body = (f"| {' | '.join(cells)} |" for cells in lines)
    return "\n".join([head, "|---" * len(lines[0]) + "|", *body])


def _summary(rows: list[dict]) -> str:
    """Means are geometric, over the results that run."""
    head = ["Models", "Tool", "Results", "Threads", "Speed-up", "Median", "Worst", "Best"]
    lines = [[*head, "Size", "Largest size", "Tool's time", "Tool's memory"]]
    for group in dict.fromkeys(group for row in rows for group in row["groups"]):
        members = [row for row in rows if group in row["groups"]]
        for name in rows[0]["tools"]:
            usable = [row["tools"][name] for row in members if "error" not in row["tools"][name]]
            label = [group, name, f"{len(usable)} of {len(members)}"]
            for threads in rows[0]["latency_ms"] if usable else ():
                gains = [tool["speed_up"][threads] for tool in usable]
                sizes = [tool["size"] for tool in usable]
                ratios = [f(gains) for f in (geometric_mean, median, min, max)]
                ratios += [geometric_mean(sizes), max(sizes)]
                seconds = geometric_mean(tool["seconds"] for tool in usable)
                megabytes = geometric_mean(tool["megabytes"] for tool in usable)
                cost = [f"{seconds:.1f} s", f"{megabytes:.0f} MB"]
                lines.append([*label, str(threads), *(f"{r:.2f}x" for r in ratios), *cost])
    return _table(lines)


def _by_model(rows: list[dict]) -> str:
    def cell(tool: dict) -> str:
        if "error" in tool:
            return "failed"
        gains = " / ".join(f"{gain:.2f}x" for gain in tool["speed_up"].values())
        cost = f"{tool['seconds']:.1f} s, {tool['megabytes']:.0f} MB"
        return f"{gains}, size {tool['size']:.2f}x, {cost}"

    lines = [["Model", "Latency", *rows[0]["tools"]]]
    for row in rows:
        latency = " / ".join(f"{ms:.3f} ms" for ms in row["latency_ms"].values())
        lines.append([row["model"], latency, *map(cell, row["tools"].values())])
    return _table(lines)


def chart(rows: list[dict]) -> str:
    """A dot for each model and tool, at the first thread count, on a logarithmic axis."""
    points = {
        row["model"]: {
            name: next(iter(tool["speed_up"].values()))
            for name, tool in row["tools"].items()
            if "error" not in tool
        }
        for row in rows
        if "tools" in row
    }
    names = list(next(row["tools"] for row in rows if "tools" in row))
    colors = dict(zip(names, _COLORS, strict=False))
    powers = [log2(gain) for gains in points.values() for gain in gains.values()]
    low, high = floor(min([0, *powers])), ceil(max([1, *powers]))
    bottom = _TOP + _ROW * len(points)

    def x_of(gain: float) -> float:
        return round(_LEFT + (log2(gain) - low) / (high - low) * _WIDTH, 1)

    parts = ['<rect width="100%" height="100%" fill="white"/>']
    parts.append(_text(10, 20, "Speed-up over the input", "start"))
    for index, name in enumerate(names):
        x = _LEFT + 140 * index
        parts += [_dot(x, 16, colors[name]), _text(x + 9, 20, name, "start")]
    for power in range(low, high + 1):
        x, color = x_of(2**power), "#ddd" if power else "#333"
        parts.append(f'<path d="M{x} {_TOP - 10}V{bottom}" stroke="{color}"/>')
        parts.append(_text(x, _TOP - 16, f"{2**power:g}x", "middle"))
    ranked = sorted(points.items(), key=lambda item: -item[1].get(names[0], 0))
    for index, (model, gains) in enumerate(ranked):
        y = _TOP + _ROW * index
        parts.append(f'<path d="M{_LEFT} {y}h{_WIDTH}" stroke="#f0f0f0"/>')
        parts.append(_text(_LEFT - 12, y + 4, model.rpartition(".")[0], "end"))
        parts += [_dot(x_of(gain), y, colors[name]) for name, gain in reversed(gains.items())]
    size = f'width="{_LEFT + _WIDTH + 30}" height="{bottom + 10}"'
    font = 'font-family="sans-serif" font-size="11"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *parts, "</svg>\n"]
    )


def _dot(x: float, y: float, color: str) -> str:
    return f'<circle cx="{x}" cy="{y}" r="4" fill="{color}"/>'


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
