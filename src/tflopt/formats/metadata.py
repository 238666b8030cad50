"""The metadata entries whose meaning depends on the graph. All others are carried as bytes."""

import itertools
from collections.abc import Iterable, Iterator

from tflopt.errors import InputError
from tflopt.ir import Model, Op
from tflopt.ops.releases import first_release, parse_release

_CONTROL_EDGES = "model_control_dependencies"
_INTERFACE = "TFLITE_METADATA"
_BUFFER_LOCATION = "buffer_location"
_MINIMUM_RUNTIME = "min_runtime_version"

_INDEXING_THE_GRAPH = (
    "OfflineMemoryAllocation",
    "ONE_op_table",
    "ONE_source_table",
    "ONE_execution_plan_table",
)
_UNDERSTOOD = (
    *_INDEXING_THE_GRAPH, _CONTROL_EDGES, _BUFFER_LOCATION, _MINIMUM_RUNTIME, _INTERFACE,
    "CONVERSION_METADATA", "reduced_precision_support", "debug_metadata", "keep_stablehlo_constant",
    "LiteRtStamp",
)  # fmt: skip


def refuse_uncarriable(model: Model) -> None:
    if "COMPRESSION_METADATA" in dict(model.metadata):
        raise InputError("its weights are compressed for Micro; optimize before compressing")


def drop_stale_metadata(
    model: Model, loaded: list[tuple[str, bytes]], interface_changed: bool = False
) -> None:
    """For a model whose operators or tensors have changed since it had the entries `loaded`."""
    stale = (*_INDEXING_THE_GRAPH, _INTERFACE) if interface_changed else _INDEXING_THE_GRAPH
    for entry in loaded:
        name = entry[0]
        if name in stale and any(entry is kept for kept in model.metadata):
            model.note(f"the metadata '{name}' described the old graph, and was dropped")
            model.metadata = [kept for kept in model.metadata if kept is not entry]
        elif name not in _UNDERSTOOD:
            model.note(f"the metadata '{name}' is not known to tflopt, and was kept as it is")


def note_stale_description(model: Model) -> None:
    """For inputs and outputs that changed in their places. Its labels and names still hold."""
    if _INTERFACE in dict(model.metadata):
        model.note(
            f"the metadata '{_INTERFACE}' was kept; its value ranges, normalization and axes "
            "still describe the old inputs and outputs"
        )


def marks_outside_buffers(model: Model) -> bool:
    return _BUFFER_LOCATION in dict(model.metadata)


def entries_to_write(model: Model, buffers_outside: bool) -> Iterator[tuple[str, bytes]]:
    for name, blob in model.metadata:
        if name == _CONTROL_EDGES:
            yield name, _varints(_control_edge_numbers(model))
        elif name == _MINIMUM_RUNTIME:
            yield name, _raised_runtime(model, blob)
        elif name != _BUFFER_LOCATION:
            yield name, blob
    if buffers_outside:
        yield _BUFFER_LOCATION, b"outside flatbuffers"


def _raised_runtime(model: Model, blob: bytes) -> bytes:
    created = {(op.kind, op.version): op for op in model.ops if op.stored is None}
    needed = max(map(first_release, created.values()), default=(0, 0))
    try:
        stated = parse_release(blob.rstrip(b"\0").decode())
    except ValueError:  # Converters leave it blank when they know no release.
        return blob
    return blob if needed <= stated else "{}.{}.0".format(*needed).encode().ljust(16, b"\0")


def read_control_edges(model: Model, file_orders: list[list[Op]]) -> None:
    """The entry is varints: version 1, the graph count, and each graph's count and edges."""
    if (blob := dict(model.metadata).get(_CONTROL_EDGES)) is None:
        return
    numbers = _parse_varints(blob)
    try:
        if (next(numbers), next(numbers)) != (1, len(model.graphs)):
            raise ValueError("another version or graph count")
        for graph, ops in zip(model.graphs, file_orders, strict=True):
            for _ in range(next(numbers)):
                before, after = next(numbers), next(numbers)
                # Zigzag coding doubles an index, and gives negative ones the odd numbers.
                if before % 2 or after % 2 or before >= after:
                    raise ValueError("a negative or backward edge")
                graph.control_edges.append((ops[before // 2], ops[after // 2]))
    except (StopIteration, IndexError, ValueError) as error:
        raise InputError(f"its metadata '{_CONTROL_EDGES}' does not fit its graphs") from error


def _control_edge_numbers(model: Model) -> Iterator[int]:
    yield from (1, len(model.graphs))
    for graph in model.graphs:
        positions = {op: position for position, op in enumerate(graph.ops)}
        edges = [edge for edge in graph.control_edges if all(op in positions for op in edge)]
        yield len(edges)
        yield from (2 * positions[op] for op in itertools.chain(*edges))


def _parse_varints(blob: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in blob:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0


def _varints(numbers: Iterable[int]) -> bytes:
    encoded = bytearray()
    for number in numbers:
        while number >= 0x80:
            encoded.append(number & 0x7F | 0x80)
            number >>= 7
        encoded.append(number)
    return bytes(encoded)
