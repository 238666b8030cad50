"""Builds small models from nothing, for recipes, examples and tests."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tflopt.ir import Array, Constant, DType, Graph, Kind, Model, Op, Quant, Tensor, dims
from tflopt.ir.calls import called_graphs
from tflopt.ops.effects import has_side_effects
from tflopt.rewrite.shorthands import Shorthands
from tflopt.rewrite.staging import Operand, Typed


def int8(scale: float, zero_point: int = 0) -> tuple[DType, Quant]:
    """A type for `like`."""
    return DType.INT8, Quant(scale, zero_point)


class Sketch(Shorthands):
    """The builder that rules use, plus inputs and seeded weights. `op` never skips a no-op."""

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self.inputs: list[Tensor] = []
        self._generator = np.random.default_rng(seed)

    def input(
        self, shape: Sequence[int], like: tuple[DType, Quant | None] = (DType.FLOAT32, None)
    ) -> Tensor:
        """-1 is a dynamic size."""
        sizes = tuple(dims.unknown() if size == -1 else size for size in shape)
        self.inputs.append(Tensor(f"x{len(self.inputs)}", like[0], sizes, like[1]))
        return self.inputs[-1]

    def random(self, *shape: int) -> Array:
        """Signed float32 values whose sizes are between 0.25 and 1."""
        sizes = self._generator.uniform(0.25, 1, shape)
        return np.asarray(sizes * self._generator.choice((-1, 1), shape), np.float32)

    def half(self, values: ArrayLike) -> Constant:
        """Float16 storage behind a DEQUANTIZE."""
        return Constant(np.asarray(values, np.float16), DType.FLOAT16, dequantized=True)

    def quantized(self, values: ArrayLike, axis: int | None = None) -> Constant:
        """Symmetric int8, with one scale or with one for each position along `axis`."""
        real = np.asarray(values, np.float32)
        others = tuple(a for a in range(real.ndim) if a != axis)
        quant = Quant(np.abs(real).max(others).clip(1e-6) / 127, 0, axis or 0)
        return Constant(quant.quantize(real, DType.INT8), DType.INT8, quant)

    def conv(self, x: Tensor, channels: int, size: int = 3, **options: Any) -> Tensor:
        shape = (channels, size, size, dims.fixed(x.shape[-1]))
        return self.layer(Kind.CONV_2D, x, shape, 0, **options)

    def depthwise(self, x: Tensor, size: int = 3, **options: Any) -> Tensor:
        shape = (1, size, size, dims.fixed(x.shape[-1]) * options.get("depth_multiplier", 1))
        return self.layer(Kind.DEPTHWISE_CONV_2D, x, shape, 3, **options)

    def dense(self, x: Tensor, units: int, **options: Any) -> Tensor:
        return self.layer(Kind.FULLY_CONNECTED, x, (units, dims.fixed(x.shape[-1])), 0, **options)

    def transpose_conv(
        self, x: Tensor, channels: int, size: int = 3, stride: int = 2, **options: Any
    ) -> Tensor:
        batch, height, width, depth = x.static_shape
        extra = 0 if options.get("padding") == "SAME" else max(size - stride, 0)
        result = [batch, height * stride + extra, width * stride + extra, channels]
        weights, bias = self._parameters(x, (channels, size, size, depth), 0, options)
        options |= {"stride_h": stride, "stride_w": stride}
        return self.op(Kind.TRANSPOSE_CONV, result, weights, x, bias, **options)

    def layer(
        self, kind: Kind, x: Tensor, shape: tuple[int, ...], axis: int, **options: Any
    ) -> Tensor:
        """With random weights of this shape, whose output channels lie along `axis`.

        `storage` is "float", "half" or "int8". A quantized input takes int8 and needs `like`.
        """
        return self.op(kind, x, *self._parameters(x, shape, axis, options), **options)

    def custom(
        self,
        code: str,
        *inputs: Operand,
        results: Sequence[Tensor] | None = None,
        options: bytes = b"",
    ) -> tuple[Tensor, ...]:
        """A custom operator whose results look like `results`, or else like its first input."""
        op = Op(Kind.CUSTOM, tuple(map(self.tensor, inputs)), (), {}, code, options)
        examples: Sequence[Tensor] = results or op.inputs[:1]
        likes: Sequence[Typed] = examples
        return self._finish(op, likes, [tensor.shape for tensor in examples])

    def callee(
        self, name: str, build: Callable[..., Tensor | Sequence[Tensor]], *arguments: Tensor
    ) -> Graph:
        """A graph to call. `build` gets a new sketch, and an input like each argument."""
        inner = Sketch(int(self._generator.integers(1 << 32)))
        inputs = [inner.input(dims.signature(t.shape), (t.dtype, t.quant)) for t in arguments]
        return inner.graph(build(inner, *inputs), name)

    def loop(
        self, count: int, step: Callable[..., Sequence[Tensor]], *initial: Operand
    ) -> tuple[Tensor, ...]:
        """A WHILE of `count` steps. `step` gets a sketch, the step's number and the state."""
        state = [self.tensor(operand) for operand in (0, *initial)]
        cond = self.callee("cond", lambda m, i, *_: m.op(Kind.LESS, i, count), *state)
        body = self.callee("body", lambda m, i, *rest: [m.add(i, 1), *step(m, i, *rest)], *state)
        graphs: dict[str, Any] = {"cond_subgraph_index": cond, "body_subgraph_index": body}
        shapes = [tensor.shape for tensor in state]
        return self.multi_op(Kind.WHILE, *state, likes=state, shapes=shapes, **graphs)[1:]

    def graph(self, outputs: Tensor | Sequence[Tensor], name: str = "main") -> Graph:
        results = [outputs] if isinstance(outputs, Tensor) else outputs
        for index, tensor in enumerate(results):
            tensor.name = tensor.name or f"y{index}"
        graph = Graph(name)
        graph.set_interface(self.inputs, results)
        for op in self.staged:
            op.position, op.pinned = 0, has_side_effects(op)
            graph.add(op)
        return graph

    def model(self, outputs: Tensor | Sequence[Tensor]) -> Model:
        """With every graph that its operators call."""
        main = self.graph(outputs)
        return Model([main, *called_graphs(main.ops)])

    def _parameters(
        self, x: Tensor, shape: tuple[int, ...], axis: int, options: dict[str, Any]
    ) -> tuple[Constant, Constant]:
        values, bias = self.random(*shape), self.random(shape[axis])
        values /= np.sqrt(values.size / shape[axis], dtype=np.float32)
        storage = options.pop("storage", "int8" if x.quant else "float")
        if storage != "int8":
            store = self.half if storage == "half" else Constant.of
            return store(values), store(bias)
        weights = self.quantized(values, axis)
        if not (x.quant and weights.quant):
            return weights, Constant.of(bias)
        quant = Quant(weights.quant.scales * x.quant.scale)
        dtype = DType.INT64 if x.dtype is DType.INT16 else DType.INT32
        return weights, Constant(quant.quantize(bias, dtype), dtype, quant)
