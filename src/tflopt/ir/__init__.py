"""The model in memory, the same for both formats."""

from tflopt.ir.constant import Constant
from tflopt.ir.dims import Dim, Shape, Symbol
from tflopt.ir.dtype import Array, DType
from tflopt.ir.graph import Graph
from tflopt.ir.kind import Kind
from tflopt.ir.model import Format, Model, Signature
from tflopt.ir.op import Op
from tflopt.ir.quant import Quant
from tflopt.ir.record import Record
from tflopt.ir.tensor import ABSENT, Origin, Tensor

__all__ = [
    "ABSENT",
    "Array",
    "Constant",
    "DType",
    "Dim",
    "Format",
    "Graph",
    "Kind",
    "Model",
    "Op",
    "Origin",
    "Quant",
    "Record",
    "Shape",
    "Signature",
    "Symbol",
    "Tensor",
]
