"""The report as one self-contained page, with no script. Text from a model stays text."""

import json
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from tflopt.report.charts import SERIES, memory_chart, paired_bars
from tflopt.report.figures import Data, describe_tensor

_TOTALS = {
    "operators": ("Operators", ""),
    "bytes": ("File size", "B"),
    "multiply_accumulates": ("Multiply-accumulates", ""),
    "peak_memory": ("Peak memory", "B"),
}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LEGEND = "".join(f'<span class="bar {series}"></span>{series}' for series in SERIES)


def page(report: Data) -> str:
    both = [report[series] for series in SERIES]
    verdict = report["verdict"]["summary"] if report["verdict"] else "not verified (--no-verify)"
    changes = [
        (c["before"]["name"], describe_tensor(c["before"]), describe_tensor(c["after"]))
        for c in report["interface_changes"]
    ]
    files_rows = [
        (series, side["format"], side["minimum_runtime"] or "unknown", side["sha256"])
        for series, side in zip(SERIES, both, strict=True)
    ]
    options = [(k, json.dumps(v)) for k, v in report["options"].items() if v or k == "level"]
    sections = [
        f"<h1>tflopt {escape(report['tflopt_version'])} report</h1>",
        *(f"<p>{escape(line)}</p>" for line in (*verdict.splitlines(), *report["notes"])),
        _chart("Totals", _totals(both)),
        _chart("Memory over time", memory_chart([side["memory_over_time"] for side in both])),
        _chart("Operators by type", _operators(both)),
        _table(
            "Passes", ("Pass", "Effect", "Rewrites", "Removed", "Added"), _rows(report["passes"])
        ),
        _table("Interface changes", ("Tensor", "Before", "After"), changes),
        _table(
            "Refused by the target", ("Operator", "Count", "Why", "Try"), _rows(report["refused"])
        ),
        _table("Files", ("", "Format", "Minimum runtime", "SHA-256"), files_rows),
        _table("Options", ("Option", "Value"), options),
    ]
    style = files("tflopt.report").joinpath("page.css").read_text(encoding="utf-8")
    head = (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>tflopt report</title>\n<style>\n{style}</style>"
    )
    return "\n".join([head, *sections, "</html>\n"])


def _totals(both: list[Data]) -> str:
    return "".join(
        paired_bars([(label, both[0][key], both[1][key])], max(side[key] for side in both), unit)
        for key, (label, unit) in _TOTALS.items()
    )


def _operators(both: list[Data]) -> str:
    before, after = (side["operator_counts"] for side in both)
    rows = [(name, before.get(name, 0), after.get(name, 0)) for name in before | after]
    return paired_bars(rows, max([*before.values(), *after.values()], default=0))


def _rows(entries: list[Data]) -> list[Sequence[object]]:
    return [list(entry.values()) for entry in entries]


def _chart(title: str, body: str) -> str:
    return f"<h2>{title}<small>{_LEGEND}</small></h2>\n{body}"


def _table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    if not rows:
        return ""
    styles = [' class="number"' if isinstance(value, int) else "" for value in rows[0]]

    def row(tag: str, values: Iterable[object]) -> str:
        cells = zip(styles, values, strict=True)
        return f"<tr>{''.join(f'<{tag}{s}>{escape(str(v))}</{tag}>' for s, v in cells)}</tr>\n"

    body = "".join(row("td", values) for values in rows)
    return f"<h2>{title}</h2>\n<table>\n{row('th', header)}{body}</table>"
