"""The rewrite engine: rules, the builder, the one `replace`, and the worklist."""

from tflopt.errors import Refusal
from tflopt.rewrite.builder import Builder
from tflopt.rewrite.editor import Editor
from tflopt.rewrite.rules import Effect, Stage, declare, graph_rule, model_rule, rule

__all__ = [
    "Builder",
    "Editor",
    "Effect",
    "Refusal",
    "Stage",
    "declare",
    "graph_rule",
    "model_rule",
    "rule",
]
