"""Where LiteRT's built-in kernels overwrite a tensor that is still needed.

Its planner lets a reshape share its operand's memory, and lets some operators write over theirs.
Before that it counts the readers of the operand and of the memory's first owner, but not those of
the tensors in between.
"""

from collections.abc import Iterator, Sequence

from tflopt.ir import Kind, Op, Tensor
from tflopt.ops import spec_of

# The operands that each operator may overwrite, in the order in which they are tried.
OVERWRITTEN = {
    **dict.fromkeys((Kind.ADD, Kind.SUB, Kind.MUL, Kind.DIV), 2),
    **dict.fromkeys((Kind.SOFTMAX, Kind.DYNAMIC_UPDATE_SLICE), 1),
}
_SCALAR_BYTES = 4


def premature_overwrites(order: Sequence[Op]) -> Iterator[tuple[Op, Tensor]]:
    """Each operator that would spoil a later one's operand, with the operand that it overwrites."""
    steps = {op: step for step, op in enumerate(order)}
    owners: dict[Tensor, Tensor] = {}
    needed_until: dict[Tensor, int] = {}
    for op, step in steps.items():
        is_view = spec_of(op).reshapes or op.kind is Kind.BITCAST
        if not (is_view or op.kind in OVERWRITTEN) or op.output.is_output or not op.output.ranked:
            continue
        # A decoded constant is kept for the next run, so the operand after it is taken instead.
        operands = [t for t in op.inputs[: OVERWRITTEN.get(op.kind, 1)] if not t.is_constant]
        usable = [
            t
            for t in operands
            if t.producer and (is_view or (_is_spare(t, op) and _is_read_once(owners.get(t, t))))
        ]
        needed = [t for t in usable if needed_until.get(owners.get(t, t), -1) > step]
        if needed and not is_view:
            yield op, needed[0]
            continue
        if not usable:
            continue
        owner = owners[op.output] = owners.get(usable[0], usable[0])
        last_reads = (steps[reader] for reader in op.output.readers)
        needed_until[owner] = max([needed_until.get(owner, -1), *last_reads])


def _is_spare(tensor: Tensor, op: Op) -> bool:
    return tensor.nbytes == op.output.nbytes > _SCALAR_BYTES and _is_read_once(tensor)


def _is_read_once(tensor: Tensor) -> bool:
    reader = tensor.sole_reader
    return reader is not None and reader.inputs.count(tensor) == 1
