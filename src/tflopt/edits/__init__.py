"""Changes to a model's interface that the user spells out. They come before the passes."""

from dataclasses import dataclass

from tflopt.edits.cut import cut
from tflopt.edits.names import rename
from tflopt.edits.signatures import keep_signature
from tflopt.formats import drop_stale_metadata
from tflopt.ir import Model


@dataclass(frozen=True)
class Edits:
    signature: str | None = None
    input_tensors: tuple[str, ...] = ()
    output_tensors: tuple[str, ...] = ()
    renames: tuple[tuple[str, str], ...] = ()

    def __bool__(self) -> bool:
        return self != Edits()

    def apply(self, model: Model) -> None:
        described = (model.main.inputs, model.main.outputs)
        if self.signature is not None:
            keep_signature(model, self.signature)
        if self.input_tensors or self.output_tensors:
            cut(model, self.input_tensors, self.output_tensors)
        if self != Edits(renames=self.renames):
            is_same = (model.main.inputs, model.main.outputs) == described
            drop_stale_metadata(model, model.metadata, interface_changed=not is_same)
        rename(model, dict(self.renames))
