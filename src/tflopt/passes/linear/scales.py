"""Moves one factor back through everything that is linear in it, into the layers at its source."""

from functools import partial

from tflopt.ir import Kind, Op, Quant, Tensor
from tflopt.ir.op import CLAMPS
from tflopt.ops import spec_of
from tflopt.passes.affine import crossing, runs
from tflopt.passes.affine.layers import LAYERS, Layer
from tflopt.passes.affine.maps import affine_operand, step_of
from tflopt.passes.affine.quantized import require_only_rounding
from tflopt.rewrite import Builder, Effect, Refusal, rule
from tflopt.rewrite.staging import Typed

_MOST_OPERATORS = 32
_LINEAR_IN_ALL = (Kind.ADD, Kind.SUB, Kind.CONCATENATION, Kind.NEG)
_LINEAR_IN_FIRST = (Kind.SLICE, Kind.STRIDED_SLICE, Kind.BROADCAST_TO, Kind.TILE)

Region = dict[Op, list[Tensor]]
"""Operators whose results get the factor, each with the operands that it gets the factor from."""


@rule("simplify_attention", on=(Kind.MUL, Kind.DIV), effect=Effect.ROUNDING)
def scale_projections(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """A factor on the scores, the queries or the keys goes into a projection, also past RoPE."""
    x = affine_operand(op)
    if not x or x.shape != op.output.shape:
        return None
    path = runs.path_after(op.output)
    product = (path[-1] if path else op).output.sole_reader
    is_operand = product and product.kind is Kind.BATCH_MATMUL and product.is_plain
    if not (is_operand or _follows_product(x)):
        return None
    affine = step_of(op).affine
    if affine.axes or (factor := affine.scale.item()) <= 0:
        return None

    def into_own_source() -> dict[Tensor, Tensor]:
        if x.quant:
            require_only_rounding([(x, affine)], op.output, CLAMPS["NONE"])
            if not x.made_by(Kind.BATCH_MATMUL):
                raise Refusal("the producer cannot requantize")
        return {op.output: _scaled(x, factor, op.output, b)}

    def into_other_operand() -> dict[Tensor, Tensor]:
        others = (
            [t for t in product.inputs if t is not (path[-1] if path else op).output]
            if product
            else []
        )
        if (
            not (product and is_operand and others and all(map(crossing.rearranges, path)))
            or x.quant
        ):
            raise Refusal("no layer can take the factor")
        own, other = runs.without_scales(path, x, b), _scaled(others[0], factor, others[0], b)
        operands = (other if tensor is others[0] else own for tensor in product.inputs)
        return {product.output: b.clone(product, *operands, shape=product.output.shape)}

    return runs.first_accepted(lambda build: build(), [into_own_source, into_other_operand])


def _follows_product(x: Tensor) -> bool:
    if (op := x.producer) and op.is_plain and spec_of(op).reshapes:
        x = op.input
    return bool(x.made_by(Kind.BATCH_MATMUL))


def _scaled(x: Tensor, factor: float, like: Typed, b: Builder) -> Tensor:
    """x * factor with no operator added. Quantized tensors keep their integers."""
    region = runs.first_accepted(partial(_region, x), [False, True])
    assert region
    made: dict[Tensor, Tensor] = {}

    def build(tensor: Tensor) -> Tensor:
        if tensor not in made:
            op, quant = tensor.producer, tensor.quant
            assert op
            relabelled = tensor.dtype, quant and Quant(quant.scale * factor, quant.zero_point)
            operands = [build(t) if t in region[op] else t for t in op.inputs]
            result = like if tensor is x else relabelled
            if region[op]:
                made[tensor] = b.clone(op, *operands, like=result, shape=tensor.shape)
            else:
                made[tensor] = _source_scaled(op, factor, result, b)
        return made[tensor]

    return build(x)


def _source_scaled(op: Op, factor: float, like: Typed, b: Builder) -> Tensor:
    if op.kind in LAYERS:
        layer = Layer(op)
        weights = layer.weights.scaled(factor, layer.output_axis)
        return layer.rebuilt(b, weights=weights, bias=layer.bias_values * factor, like=like)
    operands = (t.require_constant().scaled(factor, 0) if t.is_constant else t for t in op.inputs)
    return b.clone(op, *operands, like=like, shape=op.output.shape)


def _region(x: Tensor, ends_at_constants: bool, in_product: bool = False) -> Region:
    """Refuses unless it ends in weights, and nothing outside of it reads what it changes."""
    region: Region = {}
    tensors = [x]
    for tensor in tensors:
        op = tensor.producer
        if not (op and op.is_plain) or tensor.is_constant or len(region) > _MOST_OPERATORS:
            raise Refusal("no layer can take the factor")
        if op in region:
            continue
        if op.kind is Kind.BATCH_MATMUL and not in_product and op.input is not op.inputs[1]:
            side = runs.first_accepted(
                lambda side: (side, _region(side, ends_at_constants, True)),
                sorted(op.inputs, key=lambda operand: operand.elements),
            )
            assert side
            region |= {op: [side[0]], **side[1]}
        else:
            region[op] = _carriers(op, ends_at_constants)
            tensors += region[op]
    is_private = all(
        not t.is_output and all(t in region.get(reader, ()) for reader in t.readers)
        for t in tensors[1:]
    )
    if not (is_private and x.sole_reader):
        raise Refusal("a tensor that would be scaled has another reader")
    return region


def _carriers(op: Op, ends_at_constants: bool) -> list[Tensor]:
    """The operands to scale for a scaled result; none if a constant takes the factor."""
    if op.activation in ("NONE", "RELU"):
        if op.kind in LAYERS:
            return []
        if op.kind is Kind.MUL and (x := affine_operand(op)):
            return [] if ends_at_constants else [x]
        if op.kind in _LINEAR_IN_ALL:
            return list(op.inputs)
        if op.kind in _LINEAR_IN_FIRST or crossing.rearranges(op):
            return [op.input]
    raise Refusal("no layer can take the factor")
