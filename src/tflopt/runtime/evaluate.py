"""The value of an operator whose operands are constant: from numpy, or else from LiteRT."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tflopt.errors import InputError, Refusal
from tflopt.formats import dumps
from tflopt.ir import ABSENT, Array, Constant, Format, Graph, Kind, Model, Op, Tensor
from tflopt.ir.op import CLAMPS
from tflopt.ops import spec_of
from tflopt.ops.inference import MALFORMED
from tflopt.runtime.child import Child, RunError
from tflopt.runtime.litert import Call, Kernels, run


def evaluate(op: Op, child: Child) -> list[Constant]:
    """One constant for each output. Refuses what neither numpy nor the runtime can compute."""
    operands = [tensor.require_constant() for tensor in op.operands]
    try:
        arrays = _in_numpy(op, operands)
    except (Refusal, *MALFORMED):
        arrays = _in_litert(op, child)
    results = zip(arrays, op.outputs, strict=True)
    return [Constant(np.asarray(a).astype(t.dtype.numpy), t.dtype, t.quant) for a, t in results]


def _in_numpy(op: Op, operands: list[Constant]) -> Sequence[Array]:
    if op.kind is Kind.DEQUANTIZE:
        return [op.output.require_constant().real]
    spec = spec_of(op)
    quants = {tensor.quant for tensor in (*spec.data_of(op), *op.outputs)}
    is_copy = spec.copies and len(quants) == 1 and op.activation == "NONE"
    if spec.evaluate is None or (quants != {None} and not is_copy):
        raise Refusal("only the kernel knows how it rounds")
    if op.activation != "NONE" and not spec.fuses_activation:
        raise Refusal("only the kernel knows whether it applies the activation")
    with np.errstate(all="ignore"):
        results = spec.evaluate(op, *(c.real if c.dequantized else c.stored for c in operands))
    if op.activation != "NONE":
        # Integer bounds keep int64 results from passing through floats.
        low, high = (None if np.isinf(bound) else int(bound) for bound in CLAMPS[op.activation])
        results = np.clip(results, low, high)
    return results if isinstance(results, list) else [results]


def _in_litert(op: Op, child: Child) -> Sequence[Array]:
    graph = Graph()
    inputs = tuple(t if t is ABSENT else _literal(t.require_constant()) for t in op.inputs)
    outputs = tuple(Tensor("", t.dtype, t.shape, t.quant) for t in op.outputs)
    graph.add(replace(op, inputs=inputs, outputs=outputs, intermediates=()))
    graph.set_interface((), outputs)
    call = Call(0, {}, [graph.tensors.index(tensor) for tensor in outputs])
    try:
        return child.call(run, dumps(Model([graph]), Format.TFLITE), Kernels.BUILTIN, [call])[0]
    except (RunError, InputError) as error:
        raise Refusal(f"LiteRT cannot compute it: {error}") from error


def _literal(constant: Constant) -> Tensor:
    return Tensor.holding(Constant.of(constant.real) if constant.dequantized else constant)
