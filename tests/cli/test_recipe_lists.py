import pytest

from support.command import tflopt
from support.samples import wasteful_bytes
from tflopt.errors import TfloptError
from tflopt.formats import load
from tflopt.recipes.listing import read_entries

CLEAN = "# two passes\nAdd(a PASS one\n  two) # and a comment\nAdd(b PASS)\nAdd(c)\n"
SPELLINGS = {
    "clean": CLEAN,
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(" ", "\t"),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "trailing spaces": CLEAN.replace("\n", "  \n"),
    "lower case": CLEAN.replace("Add(", "add ("),
    "quotes": CLEAN.replace("(a", '("a"').replace("one", '"one"'),
    "block comment": CLEAN + "#[[ Add(d)\nAdd(e) ]]",
}


@pytest.fixture
def listing(tmp_path):
    return tmp_path / "recipes.txt"


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_reads_the_same(text, listing):
    listing.write_bytes(text.encode())
    entries = [(e.name, e.passes, e.line) for e in read_entries(listing).values()]
    assert entries == [("a", ("one", "two"), 2), ("b", (), 4), ("c", (), 5)]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"Add(a)\nAdd(b PASS x\nAdd(c)", ":2: this entry has no closing"),
        (b"Add(a)\n\nAdd(b", ":3: this entry has no closing"),
        (b"Add(a\n fuse_gelu)", ":2: expected PASS"),
        (b"\nAdd(PASS x)", ":2: the entry has no name"),
        (b"# nothing\n", "has no entry"),
        (b"Remove(a)", ":1: expected Add"),
        (b'Add("a)', ":1: a quotation mark"),
        (b"Add(a)\nAdd(a)", ":2: 'a' is already on line 1"),
        ("Add(a)".encode("utf-16"), "not UTF-8"),
    ],
)
def test_errors_give_the_line(content, said, listing):
    listing.write_bytes(content)
    with pytest.raises(TfloptError, match=said):
        read_entries(listing)


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_failure_does_not_stop_a_release(jobs, listing, tmp_path):
    for name in ("first", "typo", "last"):
        (tmp_path / f"{name}.tflite").write_bytes(wasteful_bytes())
    listing.write_text(
        "Add(first PASS remove_redundant_transpose)\nAdd(missing)\n"
        "Add(typo PASS fuse_jelu)\nAdd(last)\n"
    )
    kept = tmp_path / "kept"
    result = tflopt("recipes", listing, "--out", kept, "--jobs", jobs, status=3)
    lines = result.stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["ok", "FAIL", "FAIL", "ok"]
    assert "recipes.txt:3: there is no pass 'fuse_jelu'" in lines[2]
    totals = {path.name: load(path).op_counts().total() for path in kept.iterdir()}
    assert totals == {"first.tflite": 3, "last.tflite": 5}


def test_a_worker_that_dies_fails_only_its_entry(listing, source):
    (listing.parent / "recipes").mkdir()
    (listing.parent / "recipes/fatal.py").write_text("import os\nos._exit(9)")
    listing.write_text("Add(fatal)\nAdd(in)")
    first, second = tflopt("recipes", listing, "--jobs", 2, status=1).stdout.splitlines()
    assert first.endswith("recipes.txt:1: its process crashed or was killed")
    assert second.startswith("ok    in")


def test_results_never_overwrite_the_models(listing, source):
    listing.write_text("Add(in PASS remove_redundant_transpose)")
    assert "overwrite" in tflopt("recipes", listing, "--out", source.parent, status=2).stdout
    assert source.read_bytes() == wasteful_bytes()


def test_a_missed_expectation_fails_a_recipe(listing, tmp_path):
    (tmp_path / "recipes").mkdir()
    script = "EXPECT = 'TRANSPOSE=0'\ndef build(m): return m.transpose(m.input((2, 3)), (1, 0))"
    (tmp_path / "recipes/lone.py").write_text(script)
    listing.write_text("Add(lone PASS remove_redundant_transpose)\nAdd(other)")
    assert "expected TRANSPOSE=0" in tflopt("recipes", listing, "lone", status=5).stdout


@pytest.mark.parametrize(("name", "left"), [("some", 4), ("none", 5)])
def test_the_main_job_takes_one_line(name, left, listing, source, out, monkeypatch):
    listing.write_text("Add(some PASS fuse_activation_function)\nAdd(none PASS)")
    monkeypatch.chdir(listing.parent)
    tflopt(source, out, "--recipe", name)
    assert load(out).op_counts().total() == left
