"""The models that an entry names: the user's own files, or one that a script builds."""

import runpy
from dataclasses import dataclass, field, replace
from pathlib import Path

from tflopt.budgets import Budget, Expectation
from tflopt.errors import InputError, UsageError
from tflopt.formats import dumps
from tflopt.ir import Format
from tflopt.options import Options
from tflopt.recipes.listing import Entry
from tflopt.recipes.sketch import Sketch
from tflopt.rewrite.session import Settings

_SUFFIXES = [f".{file_format}" for file_format in Format]


@dataclass(frozen=True)
class Subject:
    source: Path
    result_name: Path
    options: Options = field(default_factory=Options)
    description: str = ""


def subjects_of(entry: Entry, scratch: Path) -> list[Subject]:
    """A built model is written into `scratch`."""
    name, folder = Path(entry.name), entry.listed_in.parent
    if name.is_absolute() or ".." in name.parts:
        raise UsageError(f"'{entry.name}' must lie in the list's folder, or below it")
    options = Options(level=0, passes=entry.passes)
    files = [name] if name.suffix in _SUFFIXES else [Path(f"{name}{s}") for s in _SUFFIXES]
    if own := [Subject(folder / f, f, options) for f in files if (folder / f).exists()]:
        return own
    script = folder / "recipes" / f"{name}.py"
    if not script.exists():
        candidates = ", ".join(str(folder / file) for file in files)
        raise InputError(f"found none of {candidates} and {script}")
    return [_built(script, options, scratch)]


def _built(script: Path, options: Options, scratch: Path) -> Subject:
    recipe = runpy.run_path(str(script))
    sketch = Sketch()
    model = sketch.model(recipe["build"](sketch))
    file_format = Format(recipe.get("FORMAT", Format.TFLITE))
    source = scratch / f"{script.stem}.{file_format}"
    source.write_bytes(dumps(model, file_format))
    options = replace(
        options,
        target=recipe.get("TARGET", options.target),
        settings=Settings(input_shapes=recipe.get("INPUT_SHAPES", {})),
        budget=Budget(expect=Expectation.parse(recipe.get("EXPECT", ""))),
    )
    return Subject(source, Path(source.name), options, recipe["__doc__"] or "")
