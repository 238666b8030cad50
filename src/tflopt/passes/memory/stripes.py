"""Runs high-resolution layers on a few rows at a time, so that no large tensor exists whole."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tflopt.ir import Kind, Model, Op, Tensor
from tflopt.ops.operands import axis_option
from tflopt.ops.work import multiply_accumulates, work
from tflopt.passes.memory.order import best_order
from tflopt.passes.memory.packing import Packing
from tflopt.passes.memory.plan import reachable_arena, unplannable
from tflopt.passes.memory.regions import LONGEST_REGION, Choice, Region, Survey, even_rows
from tflopt.passes.memory.rows import HEIGHT, LAYERS, Rows, rows_read, stripe_of
from tflopt.rewrite import Builder, Editor, Refusal, Stage, declare, model_rule
from tflopt.targets.arena import Demand

declare("run_in_stripes", "Computes the layers with the largest tensors in horizontal stripes.")

_SHORTLIST = 4
_ESTIMATE_ERROR = 1.1


class _Trial(NamedTuple):
    """A choice, staged and planned."""

    choice: Choice
    arena: int
    order: list[Op]
    joined: dict[Tensor, Tensor]
    builder: Builder


@model_rule("run_in_stripes", stage=Stage.TILE, level=3, targets=("micro",))
def stripe_layers(model: Model, edit: Editor) -> None:
    """Slices the input into overlapping stripes, runs the layers on each, and joins the results."""
    if not any(op.kind in LAYERS for op in model.main.ops):
        return
    if any(map(_joins_stripes, model.main.ops)):
        raise Refusal("the model already runs in stripes")
    if reason := unplannable(model):
        raise Refusal(reason)
    survey = Survey(Packing(Demand(model, best_order(model))))
    limit = edit.session.settings.limits.max_arena
    trial = _best(survey, edit) if limit is None else _cheapest_within(limit, survey, edit)
    if trial.joined:
        edit.replace(model.main, trial.joined, trial.builder)
        model.main.reorder(trial.order)
        share = trial.choice.added("macs") / max(sum(map(multiply_accumulates, survey.order)), 1)
        model.note(f"stripes changed the multiply-accumulates by {share:+.1%}")


def _best(survey: Survey, edit: Editor) -> _Trial:
    """Each percent of memory is worth three of work. Micro's records of new operators count."""
    whole = sum(map(work, survey.order))

    def price(choice: Choice, arena: int) -> int:
        return (arena + choice.added("persistent")) ** 3 * (whole + choice.added("work"))

    unstriped, *choices = survey.choices()
    shortlist = sorted(choices, key=lambda choice: price(choice, choice.peak))[:_SHORTLIST]
    best = _try(unstriped, survey, edit)
    for choice in shortlist:
        if price(choice, choice.peak) < price(best.choice, best.arena):
            best = min(best, _try(choice, survey, edit), key=lambda t: price(t.choice, t.arena))
    return best


def _cheapest_within(limit: int, survey: Survey, edit: Editor) -> _Trial:
    """Or the smallest, if none fits."""
    choices, trials = survey.choices(), []
    for choice in choices:
        is_close = choice.peak <= limit * _ESTIMATE_ERROR or choice in choices[-_SHORTLIST:]
        if is_close or not choice.regions:
            trials.append(_try(choice, survey, edit))
            if trials[-1].arena <= limit:
                break
    return min(trials, key=lambda trial: trial.arena)


def _try(choice: Choice, survey: Survey, edit: Editor) -> _Trial:
    b, order = edit.builder(0), list(survey.order)
    joined: dict[Tensor, Tensor] = {}
    for region in reversed(choice.regions):
        staged = len(b.staged)
        joined |= _stage(region, survey, b)
        order[region.start : region.stop] = b.staged[staged:]
    # Later operators read the old tensors, which the concatenations will write.
    written = {new.producer: (old,) for old, new in joined.items()}
    future = [replace(op, outputs=written[op]) if op in written else op for op in order]
    return _Trial(choice, reachable_arena(edit.session.model, future), order, joined, b)


def _stage(region: Region, survey: Survey, b: Builder) -> dict[Tensor, Tensor]:
    ops = list(survey.order[region.start : region.stop])
    results = [op.output for op in ops if survey.leaves(op.output, region.stop)]
    stripes = []
    for number in range(region.stripes):
        wanted = {t: even_rows(t, np.array(number), np.array(region.stripes)) for t in results}
        stripes.append(_stage_stripe(ops, wanted, b))
    columns = zip(results, zip(*stripes, strict=True), strict=True)
    return {result: b.concat(parts, HEIGHT) for result, parts in columns}


def _stage_stripe(ops: list[Op], wanted: dict[Tensor, Rows], b: Builder) -> list[Tensor]:
    needed, reads = dict(wanted), {}
    for op in reversed(ops):
        reads[op] = rows_read(op, needed[op.output])
        for tensor, rows in reads[op].items():
            inside = rows.within(tensor)
            needed[tensor] = inside.joined(needed.get(tensor, inside))
    made: dict[Tensor, Tensor] = {}

    def take(tensor: Tensor, rows: Rows) -> Tensor:
        axis, start, stop = rows.within(tensor)
        first = needed[tensor].start if tensor in made else 0
        positions = range(int(start - first), int(stop - first))
        return b.slice_axis(made.get(tensor, tensor), axis, positions)

    for op in ops:
        parts = {tensor: take(tensor, rows) for tensor, rows in reads[op].items()}
        made[op.output] = stripe_of(op, needed[op.output], parts, b)
    return [take(tensor, rows) for tensor, rows in wanted.items()]


def _joins_stripes(op: Op) -> bool:
    """Whether it stacks the results of copies of one layer. Those would be computed again."""
    if op.kind is not Kind.CONCATENATION or op.output.rank != 4 or axis_option(op, 4) != HEIGHT:
        return False
    layers = dict.fromkeys(filter(None, map(_last_layer, op.inputs)))
    return len(set(map(_identity, layers))) < len(layers)


def _last_layer(tensor: Tensor) -> Op | None:
    """The nearest one upstream."""
    ops = [tensor.producer]
    for op in filter(None, ops):
        if op.kind in LAYERS:
            return op
        if len(ops) < LONGEST_REGION:
            ops += (operand.producer for operand in op.operands)
    return None


def _identity(layer: Op) -> Hashable:
    weights = layer.optional(1)
    return layer.kind, weights, layer.output.shape[2:], layer.output.quant
