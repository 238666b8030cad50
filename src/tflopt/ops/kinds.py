"""The groups of operators that several passes match."""

from tflopt.ir import Kind
from tflopt.ops.table import kinds_where

ELEMENTWISE = kinds_where(lambda spec: spec.elementwise)
LAYERS = kinds_where(lambda spec: spec.weights)
RESHAPES = kinds_where(lambda spec: spec.reshapes)
SLICES = (Kind.SLICE, Kind.STRIDED_SLICE)
SPLITS = (Kind.SPLIT, Kind.SPLIT_V)
