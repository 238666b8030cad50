"""The lowerings that are named passes too."""

from tflopt.ir import Kind
from tflopt.passes.activations import decompose
from tflopt.passes.legalize.table import lowering
from tflopt.rewrite import Effect

for _kind, _decompose in {
    Kind.GELU: decompose.decompose_gelu,
    Kind.HARD_SWISH: decompose.decompose_hardswish,
    Kind.LEAKY_RELU: decompose.decompose_leaky_relu,
    Kind.LOG_SOFTMAX: decompose.decompose_log_softmax,
    Kind.PRELU: decompose.decompose_prelu,
    Kind.SOFTMAX: decompose.decompose_softmax,
}.items():
    lowering(_kind, Effect.ROUNDING)(_decompose)
