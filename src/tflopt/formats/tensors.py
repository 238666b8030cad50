"""A tensor's table, to the IR and back."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from tflopt.errors import InputError
from tflopt.ir import Array, DType, Quant, Record, Shape, Tensor, dims

_SCALE_TENSOR_FIELDS = ("scales", "zero_points")
_OUTSIDE_STORAGE = {"external_buffer", "compression_type"}
_NOTHING: Array = np.zeros(0, np.int32)


def read_tensor(record: Record, data: Array | None, marks_ranks: bool) -> Tensor:
    """`marks_ranks` says that the file sets `has_rank`, so that its absence means something."""
    stored: dict[str, Any] = {"shape": _NOTHING} | record.fields
    stored.pop("buffer", None)
    name, dtype = stored.pop("name", ""), DType[stored.pop("type", "FLOAT32")]
    tensor = Tensor(name, dtype, (), data=data, stored=stored)
    tensor.is_variable = bool(stored.pop("is_variable", False))
    tensor.shape = _read_shape(tensor)
    tensor.ranked = bool(
        tensor.shape or data is not None or stored.get("has_rank", not marks_ranks)
    )
    quantization = stored["quantization"].fields if "quantization" in stored else {}
    tensor.opaque = "details" in quantization or bool(stored.keys() & _OUTSIDE_STORAGE)
    if dtype.is_integer and quantization.get("scale", _NOTHING).size:
        tensor.quant = _read_quant(tensor, quantization)
        tensor.opaque |= tensor.quant is None
    if data is not None and dtype.bits and not stored.keys() & {"sparsity", "compression_type"}:
        expected = dtype.byte_count(prod(stored["shape"].tolist()))
        if data.size != expected:
            raise InputError(f"tensor '{name}' needs {expected} bytes, but has {data.size}")
    return tensor


def _read_shape(tensor: Tensor) -> Shape:
    sizes = tensor.stored["shape"].tolist()
    signature = tensor.stored.get("shape_signature", _NOTHING).tolist()
    if tensor.data is not None:
        if min(sizes, default=0) < 0:
            raise InputError(f"constant '{tensor.name}' has a negative size")
        return tuple(sizes)
    if len(signature) != len(sizes):
        signature = sizes
    return tuple(
        dims.unknown(max(size, 1)) if min(size, marker) < 0 else size
        for size, marker in zip(sizes, signature, strict=True)
    )


def _read_quant(tensor: Tensor, fields: dict[str, Any]) -> Quant | None:
    """None for parameters that fit neither the tensor nor each other. They are carried as is."""
    scales, zero_points = fields["scale"], fields.get("zero_point", _NOTHING)
    # Old converters give a depthwise bias the axis of its filter.
    axis = fields.get("quantized_dimension", 0) if tensor.rank > 1 else 0
    fits = scales.size == 1 or (axis >= 0 and tensor.shape[axis : axis + 1] == (scales.size,))
    is_usable = fits and scales.size == zero_points.size and np.isfinite(scales).all()
    if is_usable and tensor.data is None:
        # XNNPACK refuses these on a computed tensor, and the built-in kernels differ on them.
        low, high = tensor.dtype.limits
        is_in_range = low <= zero_points.min() and zero_points.max() <= high
        is_usable = is_in_range and scales.min() >= np.finfo(np.float32).smallest_normal
    return Quant(scales, zero_points, axis) if is_usable else None


def link_scale_tensors(tensor: Tensor, tensor_at: Callable[[int], Tensor]) -> None:
    """Puts tensors in place of the indices in block-wise and multi-axis quantization."""
    quantization = tensor.stored.get("quantization")
    details = quantization.fields.get("details") if quantization else None
    if details and details.table in ("BlockwiseQuantization", "MultiAxisQuantization"):
        for name in _SCALE_TENSOR_FIELDS:
            if (index := details.fields.get(name, 0)) >= 0:
                details.fields[name] = tensor_at(index)
                tensor.needs += (tensor_at(index),)


def tensor_record(tensor: Tensor, buffer: int, numbers: dict[Tensor, int]) -> Record:
    fields = dict(tensor.stored)
    if "shape" not in fields:
        if (size := max(dims.hints(tensor.shape), default=0)) > np.iinfo(np.int32).max:
            raise InputError(
                f"an axis of '{tensor.name}' would be {size:,}, which no file can hold"
            )
        fields["shape"] = np.array(dims.hints(tensor.shape) if tensor.ranked else (), np.int32)
        fields["has_rank"] = tensor.ranked
        if tensor.ranked and not tensor.is_static:
            fields["shape_signature"] = np.array(dims.signature(tensor.shape), np.int32)
    if tensor.needs:
        fields["quantization"] = _with_indices(fields["quantization"], numbers)
    elif "quantization" not in fields and (quant := tensor.quant):
        parameters = {"scale": quant.scales, "zero_point": quant.zero_points}
        axis = {"quantized_dimension": quant.axis}
        fields["quantization"] = Record("QuantizationParameters", parameters | axis)
    fields.update(
        name=tensor.name, type=tensor.dtype.value, buffer=buffer, is_variable=tensor.is_variable
    )
    return Record("Tensor", fields)


def _with_indices(value: Any, numbers: dict[Tensor, int]) -> Any:
    if isinstance(value, Record):
        return Record(value.table, {k: _with_indices(v, numbers) for k, v in value.fields.items()})
    return numbers[value] if isinstance(value, Tensor) else value
