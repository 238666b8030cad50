from pathlib import Path

import pytest

from tflopt.recipes.listing import read_entries
from tflopt.recipes.runner import run_entry

ROOT = Path(__file__).parents[1]
ENTRIES = read_entries(ROOT / "recipes.txt")


@pytest.mark.parametrize("name", ENTRIES)
def test_recipe_holds(name, child):
    outcome = run_entry(ENTRIES[name], None, child)
    assert outcome.status == 0, outcome.message
