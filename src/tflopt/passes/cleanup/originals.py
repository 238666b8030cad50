"""Finds repeats, and reads weights only where nothing cheaper tells two things apart."""

import hashlib
from collections.abc import Callable, Hashable
from itertools import zip_longest
from typing import Generic, TypeVar

from tflopt.ir import Array

T = TypeVar("T")

_SAMPLE = 64


class Originals(Generic[T]):
    """Two items are equal if all `traits` agree. List the cheapest trait first."""

    def __init__(self, *traits: Callable[[T], Hashable]) -> None:
        self._traits = traits
        self._firsts: dict[Hashable, T] = {}
        self._refined: set[Hashable] = set()

    def of(self, item: T) -> T:
        """The first item that equals this one: itself, if it is new."""
        key: Hashable = ()
        first = item
        for trait, finer in zip_longest(self._traits, self._traits[1:]):
            key = key, trait(item)
            first = self._firsts.setdefault(key, item)
            if first is item:
                break
            if finer and key not in self._refined:
                self._refined.add(key)
                self._firsts[key, finer(first)] = first
        return first


def sample(data: Array) -> bytes:
    """A few bytes from the start and from the middle."""
    return data[:_SAMPLE].tobytes() + data[data.size // 2 :][:_SAMPLE].tobytes()


def digest(data: Array) -> bytes:
    return data.tobytes() if data.size <= _SAMPLE else hashlib.sha256(data.data).digest()
