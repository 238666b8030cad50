"""When a quantized tensor between scales and shifts may go."""

from collections.abc import Iterable, Sequence

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Op, Tensor
from tflopt.passes.affine.maps import Affine, step_of
from tflopt.rewrite.clamps import Bounds, intersect, representable, require_redundant_clamp

_MOST_STEPS = 1.5


def require_only_rounding(
    inner: Iterable[tuple[Tensor, Affine]], result: Tensor, clamp: Bounds
) -> None:
    """Each inner tensor, given with the map from it to `result`, clamps and rounds its values."""
    assert result.quant
    kept, error = intersect(clamp, representable(result)), 0.0
    for tensor, affine in inner:
        assert tensor.quant
        ends = [affine(bound) for bound in representable(tensor)]
        narrowest = np.minimum(*ends).max(), np.maximum(*ends).min()
        step = tensor.quant.scale * np.abs(affine.scale)
        require_redundant_clamp(narrowest, kept, max(step.min(), result.quant.scale))
        error += step.max() / 2
    if error > _MOST_STEPS * result.quant.scale:
        raise Refusal("an inner tensor is much coarser than the result")


def relabelling(run: Sequence[Op]) -> Affine:
    """The map of a run that hands on the same integers under another scale and zero point.

    Any other run rounds, and a layer that sums many such errors would differ by many steps.
    """
    for op in run:
        (x, affine), y = step_of(op), op.output
        assert x.quant and y.quant
        for before, after in zip(representable(x), representable(y), strict=True):
            if np.abs(affine(before) - after).max() >= y.quant.scale * 0.49:
                raise Refusal("the quantized scale or shift changes the integers")
    first, last = step_of(run[0]).x.quant, run[-1].output.quant
    assert first and last
    shift = (first.zero_point - last.zero_point) * last.scale
    return Affine.of(run[-1].output.rank, last.scale / first.scale, shift)
