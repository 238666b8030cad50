"""All that a user can choose about one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast

from tflopt.budgets import Budget, Expectation, find_kind
from tflopt.edits import Edits
from tflopt.errors import UsageError
from tflopt.plugins import load_plugins
from tflopt.rewrite.plan import Plan, find_pass, make_plan
from tflopt.rewrite.rules import Effect
from tflopt.rewrite.session import Settings
from tflopt.targets import TARGETS, Limits

DEFAULT_LEVEL = 2


class Choices(TypedDict, total=False):
    """The options in one flat list, as the command line and the Python API give them."""

    level: int | None
    passes: Sequence[str]
    skip: Sequence[str]
    plugins: Sequence[str | Path]
    target: str
    avoid_ops: Sequence[str]
    max_runtime: tuple[int, int] | None
    max_rank: int
    max_arena: int | None
    input_shapes: Mapping[str, Sequence[int]]
    input_tensors: Sequence[str]
    output_tensors: Sequence[str]
    signature: str | None
    renames: Mapping[str, str]
    only_io: Sequence[str]
    verify: bool
    inputs: str | Path | None
    strict: bool
    max_size: int | None
    max_ops: int | None
    expect: Sequence[str]


@dataclass(frozen=True)
class Options:
    level: int | None = None
    """None means -O2, or only the named passes if there are any."""
    passes: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    target: str = "portable"
    verify: bool = True
    inputs: Path | None = None
    """An .npz file of the user's own inputs, for verification."""
    strict: bool = False
    """Whether to fail on a change that is unchecked, and on an operator that the target refuses."""
    settings: Settings = field(default_factory=Settings)
    budget: Budget = field(default_factory=Budget)
    edits: Edits = field(default_factory=Edits)
    plugins: tuple[Path, ...] = ()

    @classmethod
    def of(cls, **choices: Unpack[Choices]) -> "Options":
        if unknown := choices.keys() - Choices.__annotations__.keys():
            raise UsageError(f"there is no option '{min(unknown)}'")

        choices = cast(Choices, {k: value for k, value in choices.items() if value is not None})
        _check_numbers(choices)

        def listed(name: str) -> tuple[Any, ...]:
            value: Any = choices.get(name, ())
            return (value,) if isinstance(value, str | Path) else tuple(value)

        inputs = choices.get("inputs")
        avoided = frozenset(map(find_kind, listed("avoid_ops")))
        limits = Limits(
            choices.get("max_rank", Limits.max_rank),
            choices.get("max_runtime"),
            avoided,
            choices.get("max_arena"),
        )
        shapes = {name: tuple(shape) for name, shape in choices.get("input_shapes", {}).items()}
        expect = Expectation.parse(" ".join(listed("expect")))
        renames = tuple(choices.get("renames", {}).items())
        return cls(
            level=choices.get("level"),
            passes=listed("passes"),
            skip=listed("skip"),
            target=choices.get("target", cls.target),
            verify=choices.get("verify", True),
            inputs=Path(inputs) if inputs else None,
            strict=choices.get("strict", False),
            settings=Settings(input_shapes=shapes, only_io=listed("only_io"), limits=limits),
            budget=Budget(choices.get("max_size"), choices.get("max_ops"), expect),
            edits=Edits(
                choices.get("signature"), listed("input_tensors"), listed("output_tensors"), renames
            ),
            plugins=tuple(map(Path, listed("plugins"))),
        )

    @property
    def effective_level(self) -> int:
        return (0 if self.passes else DEFAULT_LEVEL) if self.level is None else self.level

    @property
    def effective_settings(self) -> Settings:
        return replace(self.settings, level=self.effective_level)

    def plan(self) -> Plan:
        """Refuses options that make no sense, before any file is touched."""
        load_plugins(self.plugins)
        if self.level not in (None, 0, 1, 2, 3):
            raise UsageError(f"there is no level {self.level}; try 0 to 3")
        if self.target not in TARGETS:
            raise UsageError(f"there is no target '{self.target}'; try {', '.join(TARGETS)}")
        if self.inputs and not self.verify:
            raise UsageError("--inputs is for verification, which --no-verify switches off")
        passes = self.passes
        if self.settings.input_shapes and "freeze_shapes" in self.skip:
            raise UsageError("--input-shape is for freeze_shapes, which --skip switches off")
        if self.settings.input_shapes and "freeze_shapes" not in passes:
            passes = ("freeze_shapes", *passes)
        if self.settings.only_io and all(find_pass(p).effect < Effect.INTERFACE for p in passes):
            raise UsageError("--only-io limits interface passes, and none is named")
        return make_plan(self.effective_level, passes, self.skip, self.target)


def _check_numbers(choices: Mapping[str, Any]) -> None:
    """The command line has parsed these. A program may pass the text that it would type there."""
    for name, least in {"max_rank": 1, "max_arena": 0, "max_size": 0, "max_ops": 0}.items():
        if not isinstance(value := choices.get(name, least), Real) or value < least:
            raise UsageError(f"{name} must be a number of at least {least}, not {value!r}")
    match choices.get("max_runtime"):
        case None | tuple([int(), int()]):
            pass
        case other:
            raise UsageError(f"max_runtime must be a tuple such as (2, 9), not {other!r}")
