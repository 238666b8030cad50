"""The attributes of a TensorFlow operator, read from its custom options."""

import struct
from collections.abc import Mapping
from functools import cache
from typing import Any

from flatbuffers import flexbuffers

from tflopt.errors import Refusal
from tflopt.ir import Op

FLEX = "Flex"

# The part of TensorFlow's NodeDef that holds numbers, flags, words and lists of integers.
_NODE_DEF = """
name: "node.proto"
message_type {
  name: "Node"
  field { name: "attr" number: 5 label: LABEL_REPEATED type_name: "Entry" }
}
message_type {
  name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "value" number: 2 type_name: "Value" }
}
message_type {
  name: "Value"
  field { name: "list" number: 1 type_name: "List" }
  field { name: "s" number: 2 type: TYPE_BYTES }
  field { name: "i" number: 3 type: TYPE_INT64 }
  field { name: "f" number: 4 type: TYPE_FLOAT }
  field { name: "b" number: 5 type: TYPE_BOOL }
}
message_type {
  name: "List"
  field { name: "i" number: 3 label: LABEL_REPEATED type: TYPE_INT64 }
}
"""


def attributes(op: Op) -> Mapping[str, Any]:
    """A Flex operator holds its name and a NodeDef; a plain custom one holds a map."""
    if not op.custom_options:
        return {}
    try:
        root = flexbuffers.GetRoot(op.custom_options)
        if op.custom_code.startswith(FLEX):
            return _from_node_def(bytes(root.AsVector[1].AsStringBytes))
        return {k: tuple(v) if isinstance(v, list) else v for k, v in root.AsMap.Value.items()}
    except (ValueError, TypeError, IndexError, KeyError, struct.error) as error:
        raise Refusal(f"the options of {op.type_name} are unreadable") from error


def _from_node_def(data: bytes) -> dict[str, Any]:
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    try:
        entries = _node_class().FromString(data).attr
    except DecodeError as error:
        raise ValueError(error) from error
    found = {}
    for entry in entries:
        for field, value in entry.value.ListFields():
            plain = tuple(value.i) if field.name == "list" else value
            found[entry.key] = value.decode(errors="replace") if field.name == "s" else plain
    return found


@cache
def _node_class() -> Any:
    from google.protobuf import (  # type: ignore[import-untyped]
        descriptor_pb2,
        descriptor_pool,
        message_factory,
        text_format,
    )

    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(_NODE_DEF, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Node"))
