"""`--dump-graphs`: the model and its drawing, as loaded and after each step that changed it."""

import re
from pathlib import Path

from tflopt.errors import OutputError, UsageError
from tflopt.formats import dump, replacing
from tflopt.ir import Format
from tflopt.passes.circle.expand import EXPANDABLE
from tflopt.pipeline import Watcher
from tflopt.report.drawing import DOT_HEADER, dot
from tflopt.rewrite.driver import DEAD_CODE
from tflopt.rewrite.session import Session

_MOST_NAMES = 3
_STEM = re.compile(r"[0-9]{3,}-.+")


class GraphDumper(Watcher):
    """Each dump is the "after" of the passes that it names, and the "before" of the next."""

    def __init__(self, folder: Path, *models: Path) -> None:
        for model in map(Path.resolve, models):
            if model.parent == folder.resolve() and _STEM.fullmatch(model.stem):
                raise UsageError(f"a dump could replace {model}; choose another --dump-graphs")
        self._folder = folder
        self._dumps = self._rewrites = 0

    def step(self, session: Session) -> None:
        new = session.rewrites[self._rewrites :]
        if not self._dumps:
            self._prepare_folder()
        elif not new:
            return
        names = list(dict.fromkeys(r.pass_name for r in new if r.pass_name != DEAD_CODE))
        label = "+".join(names[:_MOST_NAMES]) or ("dead_code" if new else "loaded")
        stem = f"{self._dumps:03}-{label}{'+more' * (len(names) > _MOST_NAMES)}"
        self._dumps, self._rewrites = self._dumps + 1, len(session.rewrites)

        model = session.model
        needs_circle = any(op.kind in EXPANDABLE for op in model.ops)
        file_format = Format.CIRCLE if needs_circle else model.format
        with replacing(self._folder / f"{stem}.dot") as draft:
            draft.write_text(dot(model), encoding="utf-8")
        with replacing(self._folder / f"{stem}.{file_format}") as draft, draft.open("wb") as file:
            dump(model, file, file_format)

    def _prepare_folder(self) -> None:
        """An earlier run's dumps go, or they would read as steps of this one."""
        header = DOT_HEADER.encode()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            for drawing in list(self._folder.glob("*.dot")):
                if _STEM.fullmatch(drawing.stem) and drawing.read_bytes().startswith(header):
                    for suffix in (*Format, "dot"):
                        drawing.with_suffix(f".{suffix}").unlink(missing_ok=True)
        except OSError as error:
            raise OutputError(f"cannot write to {self._folder}: {error.strerror}") from error
