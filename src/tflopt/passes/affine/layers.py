"""Reads and rewrites the weights and the bias of a convolution or a FULLY_CONNECTED."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Array, Constant, DType, Kind, Op, Quant, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.hybrid import is_hybrid
from tflopt.ops.windows import windows_of
from tflopt.rewrite import Builder
from tflopt.rewrite.staging import Typed

_LARGE_BYTES = 2 << 20
_LARGE_RATIO = 16


class Layer:
    """A view on an operator of one of the kinds in `LAYERS`."""

    def __init__(self, op: Op) -> None:
        spec = spec_of(op)
        assert spec.weights and spec.data
        if op.options.get("weights_format", "DEFAULT") != "DEFAULT":
            raise Refusal("the weights are shuffled")
        self.op = op
        self._places = spec.data[0], spec.weights.filter, spec.weights.bias
        self.x, self.filter = op.inputs[spec.data[0]], op.inputs[spec.weights.filter]
        self.bias = op.optional(spec.weights.bias)
        self.output_axis = spec.weights.output_axis
        self.channels = dims.fixed(self.filter.shape[self.output_axis])
        if not (self.x.dtype is DType.FLOAT32 or (self.x.quant and self.filter.quant)):
            raise Refusal(f"the layer computes in {self.x.dtype}")
        if self.x.dtype is not op.output.dtype:
            raise Refusal("the layer changes the type")

    @property
    def weights(self) -> Constant:
        return self.filter.require_constant()

    @property
    def is_hybrid(self) -> bool:
        """Whether it quantizes its float input at run time."""
        return is_hybrid(self.op)

    @property
    def groups(self) -> int:
        """Into how many parts a convolution splits its input channels."""
        if self.op.kind is Kind.FULLY_CONNECTED:
            return 1
        depth = 1 if self.op.kind is Kind.DEPTHWISE_CONV_2D else self.filter.shape[-1]
        return dims.fixed(self.x.shape[-1] // depth)

    @property
    def pads(self) -> bool:
        """Whether some results take in fewer of the input's values than others."""
        if self.op.kind in (Kind.FULLY_CONNECTED, Kind.TRANSPOSE_CONV):
            return self.op.kind is Kind.TRANSPOSE_CONV
        windows = zip(windows_of(self.op), self.x.shape[1:3], strict=True)
        return any(window.span > 1 and any(window.pads(size)) for window, size in windows)

    @property
    def bias_values(self) -> Array:
        """Real values; zeros if there is no bias, and a refusal if it is computed."""
        if self.bias is None:
            return np.zeros(self.channels)
        bias = self.bias.require_constant()
        if bias.stored.size != self.channels:
            raise Refusal("the bias does not have one value for each channel")
        if self.x.quant and self.filter.quant:  # Kernels ignore the scale that the file states.
            scales = self.filter.quant.scales.astype(np.float64) * self.x.quant.scale
            return np.asarray(bias.stored.reshape(-1) * scales)
        return bias.real.reshape(-1).astype(np.float64)

    def require_worth_copying(self, b: Builder) -> None:
        """A language model's matrices dwarf one MUL, and editing them all doubles our memory."""
        is_large = self.op.kind is Kind.FULLY_CONNECTED and self.filter.nbytes > _LARGE_BYTES
        is_copied = is_large and not self.weights.quant
        is_optional = not b.named and b.session.settings.level < 3
        if is_copied and is_optional and self.filter.elements > _LARGE_RATIO * self.x.elements:
            raise Refusal("too little gain for rewriting such large weights; -O3 does it")

    def rebuilt(
        self,
        b: Builder,
        *,
        x: Tensor | None = None,
        weights: Constant | None = None,
        bias: Array | None = None,
        like: Typed | None = None,
        spare: Iterable[Tensor] = (),
        **options: Any,
    ) -> Tensor:
        """The layer with the parts that are given replaced. `bias` holds real values.

        A `spare` constant that holds them becomes the bias, so that what was shared stays so.
        """
        x, like = x or self.x, like or self.op.output
        new_filter = weights or self.filter
        new_bias: Tensor | Constant | None = self.bias
        result = like[1] if isinstance(like, tuple) else like.quant
        if x.quant and new_filter.quant and result:
            quant = Quant(new_filter.quant.scales.astype(np.float64) * x.quant.scale)
            if bias is not None or weights or x.quant != self.x.quant:
                if quant.scales.max() >= result.scale:
                    raise Refusal("the accumulator would be coarser than the result")
                bias = self.bias_values if bias is None else bias
                new_bias = self._integer_bias(bias, quant) if self.bias or bias.any() else None
        elif bias is not None and not np.array_equal(bias, self.bias_values):
            equal = (t for t in spare if np.array_equal(t.require_constant().real, bias))
            new_bias = next(equal, None) or self._float_bias(bias)
        if not (new_bias or x.quant) and self.op.kind in (Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D):
            new_bias = self._float_bias(self.bias_values)  # Their kernels need one.
        operands: dict[int, Tensor | Constant | None] = dict(enumerate(self.op.inputs))
        operands.update(zip(self._places, (x, new_filter, new_bias), strict=True))
        if new_bias is None and len(self.op.inputs) < len(operands):
            operands.popitem()
        shape = options.setdefault("shape", self.op.output.shape)
        if self.op.kind is Kind.TRANSPOSE_CONV and shape != self.op.output.shape:
            operands[0] = Constant.of([dims.fixed(size) for size in shape])
        return b.clone(self.op, *operands.values(), like=like, **options)

    def _float_bias(self, values: Array) -> Constant:
        is_half = self.bias and self.bias.require_constant().dtype is DType.FLOAT16
        dtype = DType.FLOAT16 if is_half else DType.FLOAT32
        return Constant(values, dtype, dequantized=bool(is_half)).with_real(values)

    def _integer_bias(self, values: Array, quant: Quant) -> Constant:
        is_wide = (
            self.x.dtype is DType.INT16 and self.op.options.get("quantized_bias_type") != "INT32"
        )
        dtype = self.bias.dtype if self.bias else DType.INT64 if is_wide else DType.INT32
        # Half of the accumulator is left for the products. That of int16 kernels has 48 bits.
        if np.abs(quant.steps(values)).max() >= 2 ** (46 if dtype is DType.INT64 else 30):
            raise Refusal("the bias would overflow the accumulator")
        return Constant(values, dtype, quant).with_real(values)
