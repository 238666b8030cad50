"""An LSTM over two steps."""

from tflopt.ir import DType, Kind, Tensor
from tflopt.recipes import Sketch

EXPECT = "UNIDIRECTIONAL_SEQUENCE_LSTM=0 FULLY_CONNECTED=2"


def build(m: Sketch):
    weights = [m.random(4, depth) for depth in (3, 4) for _ in range(4)]
    biases = [m.random(4) for _ in range(4)]
    state = [Tensor(name, DType.FLOAT32, (1, 4), is_variable=True) for name in ("hidden", "cell")]
    operands = [m.input((1, 2, 3)), *weights, None, None, None, *biases, None, None, *state]
    return m.op(Kind.UNIDIRECTIONAL_SEQUENCE_LSTM, *operands, activation="TANH")
