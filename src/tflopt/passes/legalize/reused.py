"""The lowerings that are named passes too."""

from tflopt.ir import Kind
from tflopt.ops.axes import KINDS_WITH_AXES
from tflopt.passes.activations import decompose
from tflopt.passes.convolutions.groups import split_groups
from tflopt.passes.layout import rank
from tflopt.passes.legalize.table import lowering
from tflopt.passes.movement import substitutes
from tflopt.passes.slicing.joins import nest_wide_concatenation
from tflopt.rewrite import Effect

lowering(Kind.SQUEEZE)(substitutes.squeeze_to_reshape)
lowering(Kind.EXPAND_DIMS)(substitutes.expand_dims_to_reshape)
lowering(Kind.TRANSPOSE)(substitutes.transpose_to_reshape)
lowering((Kind.TRANSPOSE, *KINDS_WITH_AXES), fused=True)(rank.lower_to_limit)
lowering(Kind.CONCATENATION)(nest_wide_concatenation)
lowering(Kind.CONV_2D, Effect.ROUNDING, fused=True)(split_groups)

for _kind, _decompose in {
    Kind.GELU: decompose.decompose_gelu,
    Kind.HARD_SWISH: decompose.decompose_hardswish,
    Kind.LEAKY_RELU: decompose.decompose_leaky_relu,
    Kind.LOG_SOFTMAX: decompose.decompose_log_softmax,
    Kind.PRELU: decompose.decompose_prelu,
    Kind.SOFTMAX: decompose.decompose_softmax,
}.items():
    lowering(_kind, Effect.ROUNDING)(_decompose)
