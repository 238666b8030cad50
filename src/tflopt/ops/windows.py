"""The geometry of convolutions and pools."""

from typing import NamedTuple

from tflopt.ir import Dim, Kind, Op, dims


class Window(NamedTuple):
    """How a filter moves along one spatial axis."""

    size: int
    stride: int
    dilation: int
    padding: str

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def output_size(self, input_size: Dim) -> Dim:
        covered = 1 if self.padding == "SAME" else self.span
        return (input_size - covered) // self.stride + 1

    def pads(self, input_size: Dim) -> tuple[int, int]:
        """The padding before and after; refuses where that depends on a dynamic size."""
        if self.padding != "SAME":
            return 0, 0
        reach = (self.output_size(input_size) - 1) * self.stride + self.span
        total = max(dims.fixed(reach - input_size), 0)
        return total // 2, total - total // 2


def windows_of(op: Op) -> tuple[Window, Window]:
    """For the height and the width. A TRANSPOSE_CONV's windows move over its output."""
    options = op.options
    if op.kind in (Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D, Kind.TRANSPOSE_CONV):
        height, width = map(dims.fixed, op.inputs[1].shape[1:3])
    else:
        height, width = options["filter_height"], options["filter_width"]

    def along(size: int, axis: str) -> Window:
        dilation = options.get(f"dilation_{axis}_factor", 1)
        return Window(size, options[f"stride_{axis}"], dilation, options["padding"])

    return along(height, "h"), along(width, "w")
