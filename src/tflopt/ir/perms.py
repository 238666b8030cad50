"""Permutations of axes, as TRANSPOSE takes them: result axis i is source axis perm[i]."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")
Perm = tuple[int, ...]

NCHW_TO_NHWC = (0, 2, 3, 1)


def permute(items: Sequence[T], perm: Sequence[int]) -> tuple[T, ...]:
    return tuple(items[axis] for axis in perm)


def compose(first: Sequence[int], second: Sequence[int]) -> Perm:
    """The one permutation that does `first` and then `second`."""
    return permute(first, second)


def invert(perm: Sequence[int]) -> Perm:
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


def is_identity(perm: Sequence[int]) -> bool:
    return tuple(perm) == tuple(range(len(perm)))
