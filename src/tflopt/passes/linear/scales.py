"""Moves one factor back through everything that is linear in it, into the layers at its source."""

from functools import partial
from typing import Any

from tflopt.ir import Kind, Op, Quant, Tensor
from tflopt.ir.op import CLAMPS
from tflopt.ops.kinds import LAYERS, SLICES
from tflopt.passes.affine import crossing
from tflopt.passes.affine.chains import require_smooth_readers
from tflopt.passes.affine.layers import Layer
from tflopt.passes.affine.maps import affine_operand, step_of
from tflopt.passes.affine.quantized import require_only_rounding
from tflopt.passes.affine.runs import Path, first_accepted
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule
from tflopt.rewrite.clamps import needed_activation
from tflopt.rewrite.staging import Typed

declare("fuse_scale_into_source", "Moves a positive factor back into the weights that lead to it.")

_MOST_OPERATORS = 32
_PRODUCTS = (Kind.MUL, Kind.BATCH_MATMUL)
_LINEAR_IN_ALL = (Kind.ADD, Kind.SUB, Kind.CONCATENATION, Kind.NEG)
_LINEAR_IN_FIRST = (*SLICES, Kind.BROADCAST_TO, Kind.TILE)
_REQUANTIZING = (*LAYERS, *_PRODUCTS, Kind.ADD, Kind.SUB)

Region = dict[Op, list[Tensor]]
"""Operators whose results get the factor, each with the operands that it gets the factor from."""


@rule(
    "fuse_scale_into_source", "simplify_attention", on=(Kind.MUL, Kind.DIV), effect=Effect.ROUNDING
)
def scale_sources(op: Op, b: Builder) -> Tensor | None:
    """A factor goes back through sums, slices and one side of each product, as those of RoPE."""
    if not (scaling := _uniform_scale(op)):
        return None
    x, factor = scaling
    require_smooth_readers(op.output)
    if x.quant:
        require_only_rounding(Path(x, (op,)), CLAMPS["NONE"])
        if not x.made_by(*_REQUANTIZING, fused=True):
            return None
    return _scaled(x, factor, op.output, b)


@rule("simplify_attention", on=(Kind.MUL, Kind.DIV), effect=Effect.ROUNDING)
def scale_other_operand(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """A factor on one side of a product, such as cached keys, goes to the other side's weights."""
    path = Path.after(op.output).rearranging
    product = path.end.sole_reader
    if not (product and product.kind is Kind.BATCH_MATMUL and product.is_plain) or path.beginnings:
        return None
    scaling = _uniform_scale(op)
    if not scaling or op.output.quant or product.input is product.inputs[1]:
        return None
    x, factor = scaling
    own = path.without_scales(x, b)
    operands = (own if t is path.end else _scaled(t, factor, t, b) for t in product.inputs)
    return {product.output: b.clone(product, *operands, shape=product.output.shape)}


def _uniform_scale(op: Op) -> tuple[Tensor, float] | None:
    x = affine_operand(op)
    if not x or x.shape != op.output.shape:
        return None
    scale = step_of(op).affine.scale
    return (x, scale.item()) if scale.size == 1 and scale.item() > 0 else None


def _scaled(x: Tensor, factor: float, like: Typed, b: Builder) -> Tensor:
    """x * factor with no operator added. Quantized tensors keep their integers."""
    region = first_accepted(partial(_region, x), [False, True])
    assert region
    made: dict[Tensor, Tensor] = {}

    def build(tensor: Tensor) -> Tensor:
        if tensor not in made:
            op, quant = tensor.producer, tensor.quant
            assert op
            relabelled = tensor.dtype, quant and Quant(quant.scale * factor, quant.zero_point)
            made[tensor] = rebuilt(op, like if tensor is x else relabelled)
        return made[tensor]

    def operand(tensor: Tensor) -> Tensor:
        constant = tensor.constant
        return b.constant(constant.scaled(factor, 0)) if constant else build(tensor)

    def rebuilt(op: Op, like: Typed) -> Tensor:
        options: dict[str, Any] = {"like": like, "shape": op.output.shape}
        if op.activation not in ("NONE", "RELU"):
            options["activation"] = needed_activation(op)
        if op.kind not in LAYERS:
            return b.clone(
                op, *(operand(t) if t in region[op] else t for t in op.inputs), **options
            )
        layer = Layer(op)
        layer.require_worth_copying(b)
        weights = layer.weights.scaled(factor, layer.output_axis)
        return layer.rebuilt(b, weights=weights, bias=layer.bias_values * factor, **options)

    return build(x)


def _region(x: Tensor, ends_at_constants: bool, products: int = 1) -> Region:
    """Refuses unless it ends in constants, and nothing outside of it reads what it changes."""
    region: Region = {}
    tensors = [x]
    for tensor in tensors:
        op = tensor.producer
        if not (op and op.is_plain) or tensor.is_constant or len(region) > _MOST_OPERATORS:
            raise Refusal("no layer can take the factor")
        if op in region:
            continue
        if needed_activation(op) not in ("NONE", "RELU"):
            raise Refusal(f"a scale cannot cross {op.activation}")
        if op.kind is Kind.BATCH_MATMUL and products and op.input is not op.inputs[1]:
            side = first_accepted(
                lambda side: (side, _region(side, ends_at_constants, products - 1)),
                sorted(op.inputs, key=lambda operand: operand.elements),
            )
            assert side
            region |= {op: [side[0]], **side[1]}
        else:
            region[op] = _carriers(op, ends_at_constants)
            tensors += [carrier for carrier in region[op] if not carrier.constant]
    is_private = all(
        not t.is_output and all(t in region.get(reader, ()) for reader in t.readers)
        for t in tensors[1:]
    )
    if not (is_private and x.sole_reader):
        raise Refusal("a tensor that would be scaled has another reader")
    return region


def _carriers(op: Op, ends_at_constants: bool) -> list[Tensor]:
    """The operands to scale for a scaled result. A layer has its own way."""
    if op.kind in LAYERS:
        return []
    if op.kind is Kind.MUL and op.input is not op.inputs[1]:
        # Tables such as RoPE's are shared, so the first try passes them by.
        return [max(op.inputs, key=lambda t: (t.is_constant == ends_at_constants, t.elements))]
    if op.kind in _LINEAR_IN_ALL:
        return list(op.inputs)
    if op.kind in _LINEAR_IN_FIRST or crossing.rearranges(op):
        return [op.input]
    raise Refusal("no layer can take the factor")
