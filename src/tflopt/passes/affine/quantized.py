"""When a quantized tensor between scales and shifts may go."""

import numpy as np

from tflopt.errors import Refusal
from tflopt.passes.affine.maps import Affine, affine_operand, step_of
from tflopt.passes.affine.runs import Path
from tflopt.rewrite.clamps import Bounds, intersect, representable, require_redundant_clamp

_MOST_STEPS = 1.5


def require_only_rounding(path: Path, clamp: Bounds) -> None:
    """The input of each scale or shift on the path has clamped and rounded its values."""
    result, maps = path.end, path.maps_to_end()
    assert result.quant
    kept, error = intersect(clamp, representable(result)), 0.0
    for tensor in (x for x, op in path.links() if affine_operand(op)):
        affine = maps[tensor]
        assert tensor.quant
        ends = [affine(bound) for bound in representable(tensor)]
        narrowest = np.minimum(*ends).max(), np.maximum(*ends).min()
        step = tensor.quant.scale * np.abs(affine.scale)
        require_redundant_clamp(narrowest, kept, max(step.min(), result.quant.scale))
        error += step.max() / 2
    if error > _MOST_STEPS * result.quant.scale:
        raise Refusal("an inner tensor is much coarser than the result")


def relabelling(run: Path) -> Affine:
    """The map of a run that hands on the same integers under another scale and zero point.

    Any other run rounds, and a layer that sums many such errors would differ by many steps.
    """
    for op in run.ops:
        (x, affine), y = step_of(op), op.output
        assert x.quant and y.quant
        for before, after in zip(representable(x), representable(y), strict=True):
            if np.abs(affine(before) - after).max() >= y.quant.scale * 0.49:
                raise Refusal("the quantized scale or shift changes the integers")
    first, last = run.start.quant, run.end.quant
    assert first and last
    shift = (first.zero_point - last.zero_point) * last.scale
    return Affine.of(run.end.rank, last.scale / first.scale, shift)
