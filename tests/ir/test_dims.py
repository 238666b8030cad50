import operator

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tflopt.errors import Refusal
from tflopt.ir import dims

OPERATIONS = ("__add__", "__sub__", "__mul__", "__floordiv__", "__mod__")


@given(
    st.lists(st.integers(1, 50), min_size=2, max_size=2),
    st.lists(st.tuples(st.sampled_from(OPERATIONS), st.integers(-2, 9).filter(bool)), max_size=6),
)
def test_symbolic_arithmetic_agrees_with_numbers(sizes, steps):
    """A negative operand picks one of the two unknowns."""
    symbols = [dims.unknown(size) for size in sizes]
    symbolic, number = symbols[0], sizes[0]
    for name, operand in steps:
        apply = getattr(operator, name)
        symbolic = apply(symbolic, symbols[operand] if operand < 0 else operand)
        number = apply(number, sizes[operand] if operand < 0 else operand)
    assert dims.hint(symbolic) == number


def test_sizes_are_equal_only_where_they_must_be():
    batch, time = dims.unknown(), dims.unknown()
    assert batch != time
    assert batch * time * 6 // (2 * time) == 3 * batch
    assert (time + 2 - 3) // 2 + 1 == (time + 1) // 2
    assert time // 2 * 2 != time
    assert dims.broadcast((batch,), (time,)) not in [(batch,), (time,)]
    with pytest.raises(Refusal):
        max(batch, 2)
