"""Any run of reshapes and transposes in one normal form."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from tflopt.errors import Refusal
from tflopt.ir.dims import Dim, Shape, element_count, hint
from tflopt.ir.perms import Perm, invert, permute


class Piece(NamedTuple):
    """An axis of the source, or a factor of one. Places sort in the source's order."""

    place: tuple[int, ...]
    size: Dim


Groups = Sequence[Sequence[Piece]]
"""The pieces that make up each axis."""


class View(NamedTuple):
    """`x.reshape(factors).transpose(perm).reshape(shape)`, with as few factors as can be.

    Two views of one source are equal exactly if they give the same tensor.
    """

    factors: Shape
    perm: Perm
    shape: Shape

    @classmethod
    def of(cls, groups: Groups) -> View:
        pieces = [piece for piece in chain(*groups) if piece.size != 1]
        ranks = invert(sorted(range(len(pieces)), key=lambda at: pieces[at].place))
        runs: list[Piece] = []
        for at, (rank, (_, size)) in enumerate(zip(ranks, pieces, strict=True)):
            if at and ranks[at - 1] == rank - 1:
                runs[-1] = Piece(runs[-1].place, runs[-1].size * size)
            else:
                runs.append(Piece((rank,), size))
        order = sorted(range(len(runs)), key=lambda at: runs[at].place)
        shape = tuple(element_count(piece.size for piece in group) for group in groups)
        return cls(tuple(runs[at].size for at in order), invert(order), shape)

    @classmethod
    def reshaping(cls, shape: Shape) -> View:
        count = element_count(shape)
        return cls((), (), shape) if count == 1 else cls((count,), (0,), shape)

    @classmethod
    def transposing(cls, source: Shape, perm: Sequence[int]) -> View:
        return _transposing(source, tuple(perm))

    @property
    def order(self) -> tuple[Shape, Perm]:
        """Equal for views that differ only by a reshape."""
        return self.factors, self.perm

    @property
    def keeps_order(self) -> bool:
        return len(self.factors) <= 1

    def inverse(self, source: Shape) -> View:
        return View(permute(self.factors, self.perm), invert(self.perm), source)

    def then(self, other: View) -> View:
        """Refuses where no single transpose does both, as for [2, 3] and then [2, 3] again."""
        return _composed(self, other)

    def to(self, other: View) -> View:
        """What turns this view of a source into the other."""
        return _between(self, other)

    def reorder(self, pieces: Iterable[Piece]) -> list[Piece]:
        """The source's pieces, split where they must be, in the order of the result."""
        return list(chain(*permute(regroup(pieces, self.factors), self.perm)))

    def as_perm(self, source: Shape) -> Perm | None:
        """A permutation of the source's axes with this order, and with this shape if one has."""
        try:
            pieces = self.reorder(pieces_of(source))
        except Refusal:
            return None
        if any(len(piece.place) > 1 for piece in pieces):
            return None
        fits = len(source) == len(self.shape)
        fits = fits and [piece.size for piece in pieces] == [s for s in self.shape if s != 1]
        moved = (piece.place[0] for piece in pieces)
        units = (axis for axis, size in enumerate(source) if size == 1)
        return tuple(next(units if s == 1 else moved) for s in (self.shape if fits else source))

    def spelled(self, source: Shape, max_rank: int) -> tuple[Shape, Perm]:
        """The shape to transpose and its permutation, chosen to need the fewest reshapes."""
        if self.keeps_order:
            return self.shape, tuple(range(len(self.shape)))
        max_rank = max(max_rank, len(self.factors))
        if len(source) <= max_rank and (perm := self.as_perm(source)):
            return source, perm
        if len(self.shape) <= max_rank and (back := self.inverse(source).as_perm(self.shape)):
            return permute(self.shape, back), invert(back)
        if len(self.factors) < max_rank and source[0] == 1:  # Accelerators want a batch of 1.
            return (1, *self.factors), (0, *(axis + 1 for axis in self.perm))
        return self.factors, self.perm


def pieces_of(shape: Iterable[Dim]) -> list[Piece]:
    return [Piece((axis,), size) for axis, size in enumerate(shape)]


def regroup(pieces: Iterable[Piece], shape: Shape) -> list[list[Piece]]:
    """Deals pieces out, in order, to the axes of a shape. An axis of size 1 gets none."""
    waiting = [piece for piece in pieces if piece.size != 1][::-1]
    groups: list[list[Piece]] = []
    for needed in shape:
        groups.append([])
        while needed != 1:
            if not waiting:
                raise Refusal("the axes do not line up")
            place, size = waiting.pop()
            if not _divides(size, needed):
                if not _divides(needed, size):
                    raise Refusal("the axes do not line up")
                waiting.append(Piece((*place, 1), size // needed))
                place, size = (*place, 0), needed
            groups[-1].append(Piece(place, size))
            needed //= size
    if waiting:
        raise Refusal("the axes do not line up")
    return groups


def _divides(part: Dim, whole: Dim) -> bool:
    return hint(part) != 0 and whole != 0 and whole // part * part == whole


@lru_cache(maxsize=4096)
def _transposing(source: Shape, perm: Perm) -> View:
    return View.of([[piece] for piece in permute(pieces_of(source), perm)])


@lru_cache(maxsize=4096)
def _between(first: View, second: View) -> View:
    if first.order == second.order:
        return View.reshaping(second.shape)
    return first.inverse(first.factors).then(second)


@lru_cache(maxsize=4096)
def _composed(first: View, second: View) -> View:
    if second.keeps_order:
        return first._replace(shape=second.shape)
    pieces = second.reorder(permute(pieces_of(first.factors), first.perm))
    return View.of([pieces])._replace(shape=second.shape)
