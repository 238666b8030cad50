"""Runs the candidate's side of regions on the original's values."""

from collections.abc import Iterator

from tflopt.runtime.child import RunError
from tflopt.runtime.litert import Kernels
from tflopt.verify.context import Context
from tflopt.verify.excerpt import Excerpt
from tflopt.verify.links import Link, as_new
from tflopt.verify.matching import is_stateful
from tflopt.verify.regions import Region
from tflopt.verify.runner import Values


class Candidate:
    """It keeps its excerpts, so that a second set of kernels runs the same file."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._excerpts: dict[tuple[Region, ...], Excerpt] = {}

    def run(
        self, regions: list[Region], kernels: Kernels, calls: list[Values]
    ) -> Iterator[tuple[Region, list[Values] | RunError]]:
        """All at once. If that fails, each half is tried, to find the region that does."""
        reads = {new: link for region in regions for new, link in region.reads.items()}
        if (key := tuple(regions)) not in self._excerpts:
            results = [link.new for region in regions for link in _computed(region)]
            state = [op for region in regions for op in region.new_ops if is_stateful(op)]
            self._excerpts[key] = Excerpt(results, reads, state)
        context = self._context
        try:
            fed = [as_new(reads.values(), call) for call in calls]
            got = context.runner.part(self._excerpts[key], context.after.format, kernels, fed)
        except RunError as error:
            if len(regions) == 1:
                yield regions[0], error
            for half in (regions[: len(regions) // 2], regions[len(regions) // 2 :]):
                if len(regions) > 1 and not (context.session and context.faults):
                    yield from self.run(half, kernels, calls)
            return
        for region in regions:
            made = {link.new for link in _computed(region)}
            sources = [(t.new, got if t.new in made else fed) for t in region.targets]
            yield region, [{t: source[i][t] for t, source in sources} for i in range(len(calls))]


def _computed(region: Region) -> list[Link]:
    """The other targets are tensors that the candidate's side is given."""
    return [
        link
        for link in region.targets
        if region.reads.get(link.new, link) == link and not link.new.is_input
    ]
