"""Folds the scales and shifts that follow a layer into its weights and its bias."""

from tflopt.ir import Kind, Op, Tensor
from tflopt.ir.op import CLAMPS
from tflopt.ops.kinds import LAYERS
from tflopt.passes.affine import crossing
from tflopt.passes.affine.layers import Layer
from tflopt.passes.affine.maps import Affine, affine_operand, has_elements_of, step_of
from tflopt.passes.affine.parts import scaled_parts
from tflopt.passes.affine.quantized import require_only_rounding
from tflopt.passes.affine.runs import Path, first_accepted
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule
from tflopt.rewrite.clamps import Bounds, activation_with, intersect
from tflopt.rewrite.match import operand_orders

declare(
    "fuse_quantized_batchnorm",
    "Folds scales and shifts into the quantized layer before them, even where its range clamps.",
)

Folded = dict[Tensor, Tensor] | None


def _family(kind: Kind, name: str, *aliases: str) -> tuple[str, ...]:
    declare(name, f"Folds constant scales and shifts into the {kind} before them.")
    for alias in aliases:
        declare(alias, f"Another name for {name}.", named_only=True)
    return name, *aliases


_CONV = _family(
    Kind.CONV_2D, "fuse_batchnorm_with_conv", "fuse_add_with_conv", "fuse_mul_with_conv"
)
_DEPTHWISE = _family(Kind.DEPTHWISE_CONV_2D, "fuse_batchnorm_with_dwconv")
_TRANSPOSED = _family(Kind.TRANSPOSE_CONV, "fuse_batchnorm_with_tconv", "fuse_add_with_tconv")
_DENSE = _family(
    Kind.FULLY_CONNECTED,
    "fuse_batchnorm_with_fullyconnected",
    "fuse_add_with_fully_connected",
    "fuse_mul_with_fullyconnected",
)


@rule(*_CONV, "fuse_preactivation_batchnorm", on=Kind.CONV_2D, effect=Effect.ROUNDING, fused=True)
@rule(*_DEPTHWISE, on=Kind.DEPTHWISE_CONV_2D, effect=Effect.ROUNDING, fused=True)
@rule(*_TRANSPOSED, on=Kind.TRANSPOSE_CONV, effect=Effect.ROUNDING, fused=True)
@rule(
    *_DENSE,
    "fuse_batch_matmul_with_add",
    on=Kind.FULLY_CONNECTED,
    effect=Effect.ROUNDING,
    fused=True,
)
def absorb_following(op: Op, b: Builder) -> Folded:
    """MUL, DIV, ADD, SUB and NEG with a value per channel change the weights and the bias."""
    path = Path.after(op.output)

    def fold(run: Path) -> Folded:
        if run.end.quant:
            require_only_rounding(run, _clamp(op, run))
        return {run.end: _absorbed(Layer(op), run, b)}

    # The longest run goes first, so that the weights are rounded once.
    if path.beginnings:
        return first_accepted(fold, path.beginnings)
    if parts := scaled_parts(path.end):
        return parts.without_scales(_absorbed(Layer(op), path, b, parts.affine), b)
    return None


@rule("fuse_quantized_batchnorm", on=LAYERS, effect=Effect.LOSSY, fused=True)
def absorb_following_unclamped(op: Op, b: Builder) -> Folded:
    """Values that the layer's own range cut off now reach the result, as in the float model."""
    runs = Path.after(op.output).beginnings if op.output.quant else []
    return first_accepted(lambda run: {run.end: _absorbed(Layer(op), run, b)}, runs)


@rule("fuse_scales_and_shifts", on=Kind.ADD, effect=Effect.ROUNDING, fused=True)
def absorb_shift_of_other_term(op: Op, b: Builder) -> Tensor | None:
    """(x + t) + layer(y) is x + (layer(y) + t)."""
    for term, result in operand_orders(op):
        shifter, layer = term.made_by(Kind.ADD, Kind.SUB), result.made_by(*LAYERS)
        if not (shifter and layer and affine_operand(shifter)) or term.quant:
            continue
        if term.sole_reader and result.sole_reader and has_elements_of(op.output, result):
            x, affine = step_of(shifter)
            if affine.scales or affine.shift.size not in (1, result.shape[-1]):
                continue
            shift = Affine.of(result.rank, 1, affine.per_channel()[1])
            shifted = _absorbed(Layer(layer), Path(result, ()), b, shift)
            return b.clone(op, b.reshape(x, term.shape), shifted, shape=op.output.shape)
    return None


def _clamp(layer: Op, path: Path) -> Bounds:
    return intersect(CLAMPS[layer.activation], CLAMPS[path.activation])


def _absorbed(layer: Layer, path: Path, b: Builder, last: Affine | None = None) -> Tensor:
    """The end of the path, and `last` of that, with no operator for scales and shifts."""
    if path.activation != "NONE" and path.rearranging != path:
        raise Refusal("the last activation cannot move to the layer")
    affine = path.maps_to_end(last)[path.start]
    crossing.require_crosses_activation(layer.op, affine)
    scale, shift = affine.per_channel()
    activation = activation_with(_clamp(layer.op, path))
    # The GPU refuses a TRANSPOSE_CONV with a clamp, so the target decides on fusing that one.
    is_apart = layer.op.kind is Kind.TRANSPOSE_CONV and layer.op.activation == "NONE"
    is_apart = is_apart and activation != "NONE" and not path.end.quant
    y = layer.rebuilt(
        b,
        bias=layer.bias_values * scale + shift,
        weights=layer.weights.scaled(scale, layer.output_axis) if affine.scales else None,
        like=path.end,
        spare=(t for op in path.ops if op.kind is Kind.ADD for t in op.inputs if t.is_literal),
        activation="NONE" if is_apart else activation,
    )
    return path.without_scales(b.op(Kind[activation], y) if is_apart else y, b)
