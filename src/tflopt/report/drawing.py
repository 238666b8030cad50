"""A model as a Graphviz or a Mermaid graph. Constants are written into their readers' boxes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tflopt.ir import DType, Graph, Model, Op, Tensor, dims
from tflopt.text import printable

DOT_HEADER = "digraph tflopt {"


class _Node(NamedTuple):
    key: str
    lines: list[str]
    is_interface: bool


class _Edge(NamedTuple):
    tail: str
    head: str
    tensor: Tensor


def dot(model: Model) -> str:
    lines = [DOT_HEADER, "  node [shape=box];"]
    for number, graph in enumerate(model.graphs):
        nodes, edges = _layout(graph, f"g{number}")
        lines += [f"  subgraph cluster_{number} {{", f"    label={_dot_text([graph.name])};"]
        for node in nodes:
            shape = ", shape=ellipse" if node.is_interface else ""
            lines.append(f"    {node.key} [label={_dot_text(node.lines)}{shape}];")
        for tail, head, tensor in edges:
            label, tip = _dot_text([_type(tensor)]), _dot_text([tensor.name])
            lines.append(f"    {tail} -> {head} [label={label}, labeltooltip={tip}];")
        lines.append("  }")
    return "\n".join([*lines, "}\n"])


def mermaid(title: str, model: Model, most_ops: int) -> Iterator[str]:
    """The lines of one box in a flowchart. A larger model is shown as its operator counts."""
    yield f"subgraph {title}"
    yield "direction TB"
    counts = model.op_counts()
    if counts.total() > most_ops:
        text = "<br>".join(_mermaid_text(f"{count} {name}") for name, count in counts.items())
        yield f'{title[0]}all["{text}"]'
    for number, graph in enumerate(model.graphs if counts.total() <= most_ops else ()):
        nodes, edges = _layout(graph, f"{title[0]}{number}")
        for key, lines, is_interface in nodes:
            text = "<br>".join(map(_mermaid_text, lines))
            yield f'{key}(["{text}"])' if is_interface else f'{key}["{text}"]'
        yield from (f"{tail} --> {head}" for tail, head, _ in edges)
    yield "end"


def _layout(graph: Graph, prefix: str) -> tuple[list[_Node], list[_Edge]]:
    def ends(side: str, tensors: tuple[Tensor, ...]) -> list[_Node]:
        return [
            _Node(f"{prefix}{side}{i}", [t.name, _type(t)], True) for i, t in enumerate(tensors)
        ]

    inputs, outputs = ends("i", graph.inputs), ends("o", graph.outputs)
    boxes = [_Node(f"{prefix}n{i}", _op_lines(op), False) for i, op in enumerate(graph.ops)]
    sources = {tensor: node.key for tensor, node in zip(graph.inputs, inputs, strict=True)}
    reads = []
    for op, node in zip(graph.ops, boxes, strict=True):
        sources |= dict.fromkeys(op.outputs, node.key)
        reads += [(tensor, node.key) for tensor in dict.fromkeys(op.inputs)]
    reads += [(tensor, node.key) for tensor, node in zip(graph.outputs, outputs, strict=True)]
    edges = [_Edge(sources[tensor], head, tensor) for tensor, head in reads if tensor in sources]
    return inputs + boxes + outputs, edges


def _op_lines(op: Op) -> list[str]:
    title = op.type_name if op.activation == "NONE" else f"{op.type_name} + {op.activation}"
    constants = [_value(tensor) for tensor in op.operands if tensor.is_literal]
    return [title, ", ".join(constants)] if constants else [title]


def _value(tensor: Tensor) -> str:
    """Scalars and short index lists by value, and weights by shape."""
    is_index = tensor.dtype in (DType.INT32, DType.INT64) and not tensor.quant
    constant = tensor.constant if tensor.elements <= (8 if is_index else 1) else None
    if constant is None or not tensor.elements:
        return _type(tensor)
    text = " ".join(f"{value:.4g}" for value in constant.real.ravel().tolist())
    return f"({text})" if tensor.elements > 1 else text


def _type(tensor: Tensor) -> str:
    sizes = "x".join(str(size).replace("-1", "?") for size in dims.signature(tensor.shape))
    text = f"[{sizes}]" if tensor.ranked else "[...]"
    return text if tensor.dtype is DType.FLOAT32 else f"{tensor.dtype.lower()}{text}"


def _dot_text(lines: list[str]) -> str:
    """Graphviz reads backslash escapes and HTML entities inside quotes."""
    quoted = (re.sub(r'["\\]', r"\\\g<0>", printable(line)).replace("&", "&amp;") for line in lines)
    return '"' + r"\n".join(quoted) + '"'


def _mermaid_text(line: str) -> str:
    return re.sub(r"[^\w ()\[\],.+?-]", lambda match: f"#{ord(match[0])};", line)
