"""An operator's options table, to the IR's dictionary and back."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from tflopt.errors import InputError
from tflopt.formats import schema
from tflopt.ir import Format, Graph, Kind, Op, Record
from tflopt.ir.op import names_subgraphs

_UNIONS = {"builtin_options": "BuiltinOptions", "builtin_options2": "BuiltinOptions2"}

# The tables that are not named after their operator.
_SHARED_TABLES = {
    kind: table
    for table, kinds in {
        "Pool2DOptions": (Kind.AVERAGE_POOL_2D, Kind.MAX_POOL_2D, Kind.L2_POOL_2D),
        "ReducerOptions": (
            Kind.MEAN, Kind.SUM, Kind.REDUCE_PROD, Kind.REDUCE_MAX, Kind.REDUCE_MIN,
            Kind.REDUCE_ANY, Kind.REDUCE_ALL,
        ),
        "RandomOptions": (Kind.RANDOM_STANDARD_NORMAL, Kind.RANDOM_UNIFORM, Kind.MULTINOMIAL),
        "L2NormOptions": (Kind.L2_NORMALIZATION,),
        "SequenceRNNOptions": (Kind.UNIDIRECTIONAL_SEQUENCE_RNN,),
        "Conv3DOptions": (Kind.CONV_3D_TRANSPOSE,),
    }.items()
    for kind in kinds
}  # fmt: skip


@cache
def _table_for(kind: Kind, file_format: Format) -> tuple[str, schema.Table] | None:
    """The operator's field that holds its options, and their table, if it has any options."""
    wanted = _SHARED_TABLES.get(kind, f"{kind.replace('_', '')}Options").lower()
    for union, enum in _UNIONS.items():
        for name in schema.enumeration(file_format, enum).numbers:
            if name.lower() == wanted and (table := schema.table(file_format, name)).fields:
                return union, table
    return None


def take_options(
    kind: Kind, fields: dict[str, Any], file_format: Format, graph_at: Callable[[int], Graph]
) -> dict[str, Any]:
    """Moves the options out of an operator's fields. A table that runtimes ignore stays there."""
    if not (place := _table_for(kind, file_format)):
        return {}
    union, table = place
    options = table.defaults
    record = fields.get(union)
    if record is None or record.table != table.name:
        if any(map(names_subgraphs, options)):
            raise InputError(f"its {kind} operator names no subgraph")
        fields.setdefault(union, None)
        return options
    del fields[union]
    for name, value in (options | record.fields).items():
        if isinstance(value, np.ndarray):
            value = value.tobytes() if value.dtype == np.uint8 else tuple(value.tolist())
        if names_subgraphs(name) and value is not None:
            value = tuple(map(graph_at, value)) if isinstance(value, tuple) else graph_at(value)
        options[name] = value
    return options


def option_fields(op: Op, file_format: Format, numbers: Mapping[Graph, int]) -> dict[str, Record]:
    place = _table_for(op.kind, file_format)
    if not place or place[0] in (op.stored or ()):
        return {}
    fields = {}
    for name, value in op.options.items():
        if names_subgraphs(name) and value is not None:
            value = [numbers[g] for g in value] if isinstance(value, tuple) else numbers[value]
        fields[name] = value
    return {place[0]: Record(place[1].name, fields)}
