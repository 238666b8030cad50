"""When a quantized tensor between scales and shifts may go."""

from collections.abc import Iterable

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Tensor
from tflopt.passes.affine.maps import Affine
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
