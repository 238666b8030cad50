"""The form in which a back end's abilities are written down."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from tflopt.errors import Refusal
from tflopt.ir import DType, Kind, Op
from tflopt.ops import spec_of
from tflopt.ops.inference import MALFORMED


class Ban(NamedTuple):
    """A form of some operators that a back end does not take."""

    kinds: str
    """Operator names with spaces between them. "" means every operator."""
    reason: str
    applies: Callable[[Op], object]


def kinds_named(names: str) -> list[Kind]:
    return [Kind[name] for name in names.split()]


def computed(*indices: int) -> Callable[[Op], bool]:
    """Whether one of these operands is present and not a constant."""
    return lambda op: any((t := op.optional(i)) and not t.is_constant for i in indices)


def rank_above(rank: int) -> Callable[[Op], bool]:
    return lambda op: any(tensor.rank > rank for tensor in op.inputs + op.outputs)


def has_option(*names: str) -> Callable[[Op], bool]:
    return lambda op: any(op.options.get(name) for name in names)


def wide_operand(*indices: int) -> Callable[[Op], bool]:
    return lambda op: any(op.inputs[index].dtype is DType.INT64 for index in indices)


class Bans:
    def __init__(self, *bans: Ban) -> None:
        self._by_kind: dict[Kind, list[Ban]] = defaultdict(list)
        for ban in bans:
            for kind in kinds_named(ban.kinds) or Kind:
                self._by_kind[kind].append(ban)

    def __call__(self, op: Op) -> str | None:
        """The reason of the first ban that applies."""
        try:
            return next((ban.reason for ban in self._by_kind[op.kind] if ban.applies(op)), None)
        except Refusal as unreadable:
            return str(unreadable)
        except MALFORMED:
            return "its operands or options are malformed"


class Kernels:
    """`types` maps type names to the operators that take data of those types. "*" is any type."""

    def __init__(self, types: Mapping[str, str], bans: Bans, custom: Iterable[str] = ()) -> None:
        self._types = {
            kind: set(DType) if dtypes == "*" else {DType[name] for name in dtypes.split()}
            for dtypes, names in types.items()
            for kind in kinds_named(names)
        }
        self._bans = bans
        self._custom = frozenset(custom)

    def __call__(self, op: Op) -> str | None:
        """Why the back end does not take `op`."""
        if op.kind is Kind.CUSTOM and op.custom_code in self._custom:
            return None
        if op.kind not in self._types:
            return "there is no kernel for it"
        for tensor in spec_of(op).data_of(op):
            if tensor.dtype not in self._types[op.kind]:
                return f"there is no kernel for {tensor.dtype}"
        return self._bans(op)
