"""Time by operator. LiteRT's Python API has no profiler, so each operator is run as a model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tflopt.bench.latency import Subject, typical
from tflopt.errors import InputError
from tflopt.formats import dumps
from tflopt.ir import ABSENT, Array, DType, Format, Graph, Model, Op, Tensor
from tflopt.ir.calls import called_graphs
from tflopt.runtime.child import Child, RunError
from tflopt.runtime.timing import Job, activations, time_in_turn

_SECONDS_EACH = 0.002


@dataclass(frozen=True)
class OpTime:
    position: int
    operator: str
    output: str
    shape: tuple[int, ...]
    time_ms: float
    falls_back: bool


def profile(subject: Subject, child: Child, threads: int) -> list[OpTime]:
    """The main graph's operators on their own activations, except those that cannot run alone."""
    graph = subject.model.main
    ops = [op for op in graph.ops if op.outputs and not op.output.is_constant and _is_movable(op)]
    numbers = {tensor: number for number, tensor in enumerate(graph.tensors)}
    wanted = {numbers[tensor]: tensor for op in ops for tensor in (*_fed(op), op.output)}
    try:
        arrays = child.call(activations, subject.job, list(wanted))
    except RunError as error:
        raise InputError(f"LiteRT cannot profile {subject.path}: {error}") from error
    return list(_times(ops, dict(zip(wanted.values(), arrays, strict=True)), child, threads))


def _times(
    ops: list[Op], values: dict[Tensor, Array], child: Child, threads: int
) -> Iterator[OpTime]:
    for op in ops:
        job = Job(dumps(alone(op), Format.TFLITE), [values[tensor] for tensor in _fed(op)])
        try:
            (timing,) = child.call(time_in_turn, [job], threads, _SECONDS_EACH)
        except RunError:
            continue
        yield OpTime(
            position=op.position,
            operator=op.type_name,
            output=op.output.name,
            shape=values[op.output].shape,
            time_ms=typical(timing.samples) * 1e3,
            falls_back=timing.partitions == 0,
        )


def alone(op: Op) -> Model:
    """A model of one operator, with its weights and the graphs that it calls."""
    graph, fed = Graph(), _fed(op)
    copies = {ABSENT: ABSENT}

    def copy(tensor: Tensor) -> Tensor:
        if tensor not in copies:
            copies[tensor] = replace(tensor, graph=None, producer=None)
            if tensor.producer and tensor.is_constant:
                add(tensor.producer)
        return copies[tensor]

    def add(old: Op) -> None:
        roles = ("inputs", "outputs", "intermediates")
        graph.add(replace(old, **{r: tuple(map(copy, getattr(old, r))) for r in roles}))  # type: ignore[arg-type]

    add(op)
    graph.set_interface(map(copy, fed), map(copy, op.outputs))
    return Model([graph, *called_graphs(graph.ops)])


def _fed(op: Op) -> list[Tensor]:
    return [t for t in dict.fromkeys(op.operands) if not (t.is_constant or t.is_variable)]


def _is_movable(op: Op) -> bool:
    tensors = (*op.operands, *op.outputs)
    return not any(t.needs or t.dtype in (DType.RESOURCE, DType.VARIANT) for t in tensors)
