import json
from pathlib import Path

import pytest

from support.shared import SHARED, needs_shared
from tflopt.formats import load
from tflopt.passes import PASSES
from tflopt.pipeline import rewrite
from tflopt.recipes.listing import read_entries
from tflopt.recipes.runner import run_entry
from tflopt.recipes.subjects import subjects_of

ROOT = Path(__file__).parents[1]
ENTRIES = read_entries(ROOT / "recipes.txt")


@pytest.mark.parametrize("name", ENTRIES)
def test_recipe_holds(name, child):
    outcome = run_entry(ENTRIES[name], None, child)
    assert outcome.status == 0, outcome.message


@pytest.mark.parametrize("name", PASSES)
def test_every_pass_has_a_recipe_in_which_it_acts(name, child, tmp_path):
    def acts(entry):
        (subject,) = subjects_of(entry, tmp_path)
        model, options = load(subject.source), subject.options
        session = rewrite(model, model.format, options, child, options.plan())
        return any(done.pass_name == name for done in session.rewrites)

    assert any(acts(entry) for entry in ENTRIES.values() if name in entry.passes)


def test_every_script_is_listed():
    assert {path.stem for path in (ROOT / "recipes").glob("*.py")} == ENTRIES.keys()


@needs_shared
def test_the_list_mirrors_the_core_cases_of_the_peer():
    cases = json.loads((SHARED / "conformance/cases.json").read_text())
    wanted = {case["id"]: tuple(case["passes"]) for case in cases if case["seed"]}
    assert {name: ENTRIES[name].passes for name in wanted if name in ENTRIES} == wanted
