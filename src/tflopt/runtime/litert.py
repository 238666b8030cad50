"""Runs a model on LiteRT. These functions may crash the process: call them through a `Child`."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Source = Path | bytes


class Kernels(StrEnum):
    XNNPACK = "XNNPACK"
    BUILTIN = "the built-in kernels"


class Call(NamedTuple):
    """One inference: a subgraph's number, values for its inputs and the tensors to read."""

    graph: int
    inputs: dict[int, NDArray[Any]]
    outputs: Sequence[int]


def open_interpreter(source: Source, kernels: Kernels, **options: Any) -> Any:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    if kernels is Kernels.BUILTIN:
        options["experimental_op_resolver_type"] = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    if isinstance(source, Path):
        return Interpreter(model_path=bytes(source), **options)
    return Interpreter(model_content=source, **options)


def run(
    source: Source, kernels: Kernels, calls: Sequence[Call], most_bytes: float = float("inf")
) -> list[list[NDArray[Any]]]:
    """The calls share one interpreter, so state carries from each to the next."""
    interpreter = open_interpreter(source, kernels)
    native = interpreter._interpreter  # The public class runs other subgraphs only by signature.
    results = []
    for graph, inputs, outputs in calls:
        for index, value in inputs.items():
            if tuple(native.TensorSize(index, graph)) != value.shape:
                native.ResizeInputTensor(index, np.array(value.shape, np.int32), False, graph)
        native.AllocateTensors(graph)
        for index, value in inputs.items():
            native.SetTensor(index, np.require(value, requirements="C"), graph)
        native.Invoke(graph)
        results.append([_read(native, index, graph) for index in outputs])
        most_bytes -= sum(array.nbytes for array in results[-1])
        if most_bytes < 0:
            raise MemoryError("its results are over the limit on their size")
    return results


def _read(native: Any, index: int, graph: int) -> NDArray[Any]:
    shape = native.TensorSize(index, graph)
    if 0 in shape:  # LiteRT refuses to read a tensor without bytes.
        return np.zeros(shape, native.TensorType(index, graph))
    return np.asarray(native.GetTensor(index, graph))
