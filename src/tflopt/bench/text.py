"""Measurements as lines of text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from tflopt.bench.latency import Latency
from tflopt.bench.profile import OpTime

_SLOWEST_SHOWN = 10


def table(rows: Sequence[Sequence[str]], alignments: str) -> Iterator[str]:
    """`alignments` has a < or a > for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, alignments, widths, strict=True)
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip()


def latency_lines(latencies: Sequence[Latency]) -> Iterator[str]:
    rows = [("model", "latency", "spread", "speed-up", "load", "partitions", "falls back")]
    rows += [
        (
            entry.model,
            f"{entry.latency_ms:.3f} ms",
            f"{entry.spread:.0%}",
            f"{entry.speed_up:.2f}x",
            f"{entry.load_ms:.1f} ms",
            str(entry.partitions),
            ", ".join(f"{count} {name}" for name, count in entry.fallbacks.items()) or "nothing",
        )
        for entry in latencies
    ]
    return table(rows, "<>>>>><")


def profile_lines(times: Sequence[OpTime]) -> Iterator[str]:
    """By type of operator, and then the slowest single ones."""
    total = sum(entry.time_ms for entry in times)
    by_type: dict[str, list[float]] = defaultdict(list)
    for entry in times:
        by_type[_marked(entry)].append(entry.time_ms)

    def figures(time_ms: float) -> tuple[str, str]:
        return f"{time_ms:.3f} ms", f"{time_ms / total:.1%}"

    types = sorted(by_type.items(), key=lambda item: -sum(item[1]))
    rows = [(name, *figures(sum(each)), str(len(each))) for name, each in types]
    yield from table([("operator (* falls back)", "time", "share", "count"), *rows], "<>>>")
    yield ""
    slowest = sorted(times, key=lambda entry: -entry.time_ms)[:_SLOWEST_SHOWN]
    singles = [
        (f"{e.position} {_marked(e)}", *figures(e.time_ms), str(list(e.shape)), e.output[-60:])
        for e in slowest
    ]
    yield from table([("slowest", "time", "share", "shape", "output"), *singles], "<>><<")


def _marked(entry: OpTime) -> str:
    return entry.operator + "*" * entry.falls_back
