"""A pass of your own.

Usage: tflopt IN OUT -O2 --plugin plugin.py --pass drop_final_softmax
"""

from tflopt.ir import Kind, Op, Tensor
from tflopt.rewrite import Builder, Effect, declare, rule

declare("drop_final_softmax", "Returns logits, for callers that only want the best class.")


@rule("drop_final_softmax", on=Kind.SOFTMAX, effect=Effect.LOSSY)
def return_logits(op: Op, b: Builder) -> Tensor | None:
    """A SOFTMAX that only the caller reads does not change which class is largest."""
    if op.output.is_output and not op.output.readers and op.options["beta"] > 0:
        return op.input
    return None
