"""Results that the file can hold, although it grows."""

from collections.abc import Sequence

import numpy as np

from tflopt.ir import Constant, Kind, Op, Tensor
from tflopt.ops import kinds_where
from tflopt.passes.folding.constants import fold, is_foldable, require_affordable
from tflopt.passes.legalize.forms import restated
from tflopt.passes.legalize.table import lowering
from tflopt.rewrite import Builder, Effect

_COPYING = (Kind.CAST, Kind.DEQUANTIZE, *kinds_where(lambda spec: spec.copies))


@lowering(_COPYING)
@lowering([kind for kind in Kind if kind not in _COPYING], Effect.ROUNDING, fused=True)
def store_result(op: Op, b: Builder) -> Sequence[Tensor] | None:
    """The operator needs no input. Sparse and float16 weights are decoded so."""
    return fold(op, b) if is_foldable(op) else None


@lowering(Kind.ZEROS_LIKE)
def store_zeros(op: Op, b: Builder) -> Tensor:
    require_affordable(op, b)
    return b.constant(np.zeros(op.output.static_shape, op.output.dtype.numpy))


@lowering((Kind.FULLY_CONNECTED, Kind.GATHER, Kind.PRELU), fused=True, last_resort=True)
def store_operands_decoded(op: Op, b: Builder) -> Sequence[Tensor] | None:
    """For kernels that do not look through a DEQUANTIZE."""
    decoded = {t: c.real for t in op.operands if t.producer and (c := t.constant) and c.dequantized}
    if not decoded:
        return None
    return restated(op, b, *(Constant.of(decoded[t]) if t in decoded else t for t in op.inputs))
