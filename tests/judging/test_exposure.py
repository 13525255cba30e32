"""The `expose_` exercises, in a notebook and in the grader."""

import ast
import random
from dataclasses import replace
from functools import cache, partial

import nbformat
import pytest
import torch

from checks import check, hint, verify
from checks.catalog import built_in
from checks.judging.comparison import exercise_for
from checks.judging.judge import judge
from checks.judging.suite import Suite
from checks.runner.local import LocalRunner
from checks.runner.probes import Proposal
from checks.runner.proposal import pack_proposal, unpack_proposal
from checks.runner.protocol import Observation
from checks.runner.source import source_of
from checks.runtime.isolation import standard_torch_state
from checks.runtime.tensors import faithful_copy, shares_memory, tensors_match
from maintainers.notebooks import solutions_notebook
from tests.bank import ANSWERS
from tests.commands import run
from tests.grading.students import ROOT, graded, notebook_of, worked, write

LESSON = "10_bug_hunt"
SUSPECTS = {
    name: each.simulation for name, each in built_in().select_lessons("10").exercises.items()
}
BANK = [each for each in ANSWERS if each.exercise in SUSPECTS]
each_suspect = pytest.mark.parametrize("suspect", SUSPECTS.values(), ids=SUSPECTS)


@cache
def lesson():
    """The notebook's functions, and the arguments of its `compare` for each fixed one."""
    names = {"torch": torch}
    compared = {}
    names["compare"] = lambda fast, loop, **shapes: compared.update({fast.__name__: (loop, shapes)})
    for cell in solutions_notebook(ROOT / "solutions" / f"{LESSON}.py").cells:
        if cell.cell_type == "code" and cell.source.startswith(("def ", "compare(")):
            exec(cell.source, names)
    return names, compared


@each_suspect
def test_the_notebook_shows_the_function_that_is_judged(suspect):
    tree = ast.parse((ROOT / "solutions" / f"{LESSON}.py").read_text("utf-8"))
    [shown] = (each for each in tree.body if getattr(each, "name", "") == suspect.name)
    assert ast.unparse(shown.body) == ast.unparse(ast.parse(suspect.source).body[0].body)
    assert [each.arg for each in shown.args.args] == list(suspect.takes)


@each_suspect
def test_no_input_of_the_lessons_own_test_is_an_answer(suspect, monkeypatch):
    names, _ = lesson()
    verdicts = []

    def watched(*arguments):
        given = faithful_copy(arguments)
        verdicts.append(verify(suspect.exercise, lambda: given))
        return suspect.function(*arguments)

    monkeypatch.setitem(names, suspect.name, watched)
    names[f"test_{suspect.name.rstrip('_')}"]()
    assert {each.mistake for each in verdicts} == {"harmless_input"}


@each_suspect
def test_compare_tells_the_fixed_function_from_the_buggy_one(suspect):
    names, compared = lesson()
    [name] = (each for each in compared if each.startswith(suspect.name) and "mended" in each)
    loop, shapes = compared[name]
    with standard_torch_state(0):
        suite = Suite(exercise_for(names[name], loop, dict(shapes)), 0)
        assert judge(suite, LocalRunner(names[name]), brief=True).passed
        assert not judge(suite, LocalRunner(names[suspect.name]), brief=True).passed
    for case in suite.cases:
        is_valid = not list(suspect.requires(*case.arguments))
        if is_valid and case.magnitude < 100:
            assert tensors_match(suspect.reference(*case.arguments), case.expected[0], 1e-4)


@pytest.mark.parametrize("answer", [a for a in BANK if a.fault], ids=lambda a: a.function.__name__)
def test_illegal_is_told_from_harmless(answer):
    kinds = {"illegal": "illegal_input", "harmless": "harmless_input"}
    verdict = verify(answer.exercise, answer.function)
    assert verdict.mistake == kinds.get(answer.fault.partition(":")[0], "wrong_return_type")
    assert verdict.repair is None


def list_that_holds_itself():
    nested = []
    nested.append(nested)
    return nested, 1, 2


ODD_ANSWERS = {
    "returned None, but it should return the arguments": lambda: None,
    "returned a value of type generator": lambda: (each for each in range(3)),
    "returned a value of type str": lambda: "<b>" * 10**6,
    "returned 1,000,000 values": lambda: [0] * 10**6,
    "returned 2 values": lambda: (torch.ones(1, 3), 1),
    "a dict whose keys are not": lambda: {"x": 1},
    "`tokens` is of type list": list_that_holds_itself,
    "`tokens` is of type ndarray": lambda: (torch.ones(1, 3).numpy(), 1, 2),
    "`tokens` is a meta tensor": lambda: (torch.ones(1, 3, device="meta"), 1, 2),
    "`tokens` is a sparse": lambda: (torch.ones(1, 3).to_sparse(), 1, 2),
    "`tokens` is a complex64": lambda: (torch.ones(1, 3) * 1j, 1, 2),
    "`tokens` has dtype float16": lambda: (torch.ones(1, 3).half(), 1, 2),
    "more than 250,000 elements": lambda: (torch.ones(1).expand(10**6, 10**6), 1, 2),
    "or a view of one": lambda: (torch.empty(1, 10**7)[:, :3], 1, 2),
    "every size must be at least 1": lambda: (torch.ones(0, 10**15), 1, 2),
    "`width` must be from": lambda: (torch.ones(1, 3), 1, 10**5000),
    "`width` is of type float": lambda: (torch.ones(1, 3), 1, torch.nan),
    "`position` is of type bool": lambda: (torch.ones(1, 3), True, 2),
    "`position` is a tensor": lambda: (torch.ones(1, 3), torch.tensor(1), 2),
    "raised ZeroDivisionError": lambda: 1 / 0,
    "as `expose_context_before()`": lambda tokens: tokens,
}


@pytest.mark.parametrize("words", ODD_ANSWERS)
def test_an_odd_return_is_refused_and_named(words):
    verdict = verify("expose_context_before", ODD_ANSWERS[words])
    assert verdict.status == "failed" and words in verdict.message and len(verdict.message) < 300


@pytest.mark.parametrize("large", [2.0, 1e3, 1e6, -1e6])
def test_a_large_input_does_not_hide_an_error_in_another_element(large):
    arguments = torch.tensor([[large, 2.0]]), torch.tensor([[1, 1]]), 0.4
    verdict = verify("expose_apply_penalty", lambda: arguments)
    assert verdict.passed and "`result[0, 1]` is 1.6, but it should be 1.2." in verdict.message


def test_a_large_input_does_not_widen_the_tolerance_of_another_mean_or_of_a_gradient():
    suspect = SUSPECTS["expose_mean_pool"]
    arguments = torch.tensor([[[1e6]], [[2.0]]]), torch.ones(2, 1, dtype=torch.bool)

    def wrong_value(hidden, mask):
        return suspect.reference(hidden, mask) + 0.01

    def wrong_gradient(hidden, mask):
        return suspect.reference(hidden + 0.01 * (hidden - hidden.detach()), mask)

    reply = [Observation(Proposal(pack_proposal(lambda: arguments, "")))]
    for function, words in [(wrong_value, "`result[1, 0]`"), (wrong_gradient, "`hidden.grad[")]:
        verdict = replace(suspect, function=function)(lambda *_: reply, 0)
        assert verdict.passed and words in verdict.message


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("scale", [1e-44, 1e-38, 1e-3, 1.0, 1e5])
def test_rounding_alone_exposes_nothing(scale, dtype):
    generator = torch.Generator().manual_seed(0)
    noise = (torch.randn(3, 2000, 5, generator=generator, dtype=torch.float64) * scale).to(dtype)
    logits, every_id = noise[:, :, 0], torch.arange(2000).expand(3, -1)
    mask = torch.ones(3, 2000, dtype=torch.bool)
    proposals = [
        ("expose_apply_penalty", (logits, every_id, 0.7 * scale)),
        ("expose_apply_penalty", (logits, every_id, 0.1)),
        ("expose_apply_penalty", (torch.full_like(logits, 0.1 * scale), every_id, 0.1 * scale)),
        ("expose_mean_pool", (noise, mask)),
        ("expose_mean_pool", (noise[:, :3], mask[:, :3])),
        ("expose_mean_pool", (torch.full_like(noise, 0.1 * scale), mask)),
    ]
    for name, arguments in proposals:
        assert verify(name, partial(tuple, arguments)).mistake == "harmless_input"


def test_strides_offsets_and_shared_memory_survive_the_trip():
    base = torch.arange(12.0).reshape(3, 4)
    first, second = unpack_proposal(pack_proposal(lambda: (base.T[1:], base[2].expand(2, 4)), ""))
    assert (first.stride(), first.storage_offset(), second.stride()) == ((1, 4), 1, (0, 1))
    assert shares_memory(first, second) and not shares_memory(first, base)
    assert first.equal(base.T[1:])


@pytest.mark.parametrize(
    "reply", [None, "passed", torch.ones(3), torch.ones(3).byte(), b"", b"\1\1\1\n"]
)
def test_a_garbled_reply_passes_nothing(reply):
    verdict = SUSPECTS["expose_find_peaks"](lambda *_: [Observation(Proposal(reply))], 0)
    assert verdict.mistake == "wrong_return_type"


def test_a_random_answer_draws_alike_whatever_the_seed_and_disturbs_nobody():
    def answer():
        return torch.rand(1, 2, 3) + random.random()

    before = random.getstate()
    first, second = (verify("expose_find_peaks", answer, seed).case for seed in (0, 9))
    assert first.arguments["heatmaps"].equal(second.arguments["heatmaps"])
    assert random.getstate() == before


def test_the_card_shows_the_evidence_and_hints_never_give_a_repair(capsys):
    check("expose_clear_diagonal", lambda: torch.ones(2, 2).T)
    assert "[not contiguous]" in capsys.readouterr().out
    with pytest.raises(AssertionError):
        check("expose_clear_diagonal", lambda: torch.ones(2, 2))
    for _ in range(5):
        hint("expose_clear_diagonal")
    assert "Hint 3 of 3" in capsys.readouterr().out.rpartition("Hint 2 of 3")[2]


SQUARE = "def expose_find_peaks():\n    return torch.arange(4.0).reshape(1, 2, 2)"
SEARCH = """def expose_find_peaks():
    for width in range(1, 5):
        maps = torch.arange(2.0 * width).reshape(1, 2, width)
        if not find_peaks(maps).equal(find_peaks_by_loop(maps)):
            return maps"""
BY_COMPARE = """def expose_find_peaks():
    return compare(find_peaks, find_peaks_by_loop, heatmaps="B H W").case.arguments"""
FIXED = "def find_peaks(heatmaps):\n    return find_peaks_by_loop(heatmaps)"
BROKEN = "def find_peaks(heatmaps):\n    return heatmaps"
WORK = {
    "broke it": (f"{BROKEN}\n{SQUARE}", False),
    "fixed it": (f"{SEARCH}\n{FIXED}", True),
    "asked compare": (BY_COMPARE, True),
}


@pytest.mark.parametrize("code, passes", WORK.values(), ids=WORK)
def test_the_notebooks_own_copy_of_the_suspect_counts_for_nothing(code, passes):
    names = {"torch": torch}
    exec(
        "from checks import compare\n"
        + SUSPECTS["expose_find_peaks"].source.replace("Tensor", "int"),
        names,
    )
    names["find_peaks_by_loop"] = lesson()[0]["find_peaks_by_loop"]
    exec(code, names)
    theirs = names["find_peaks"]
    assert verify("expose_find_peaks", names["expose_find_peaks"]).passed == passes
    assert names["find_peaks"] is theirs


def test_the_grader_agrees_with_the_notebook(tmp_path):
    files = {
        f"{who}/{LESSON}.ipynb": worked(LESSON, False, expose_find_peaks=code)
        for who, (code, _) in WORK.items()
    }
    expected = {(who, "expose_find_peaks"): passes for who, (_, passes) in WORK.items()}
    for name in SUSPECTS:
        for number, each in enumerate(a for a in BANK if a.exercise == name):
            code = source_of(each.function).text.replace(each.function.__name__, name)
            book = files.setdefault(f"{number}/a.ipynb", notebook_of("import numpy as np"))
            book["cells"] += notebook_of(code)["cells"]
            expected[str(number), name] = not each.fault
    huge = "def expose_find_peaks():\n    return torch.ones(1).expand(10**5, 10**5, 10**5)"
    rows = graded(write(tmp_path / "in", files | {"huge/a.py": huge}), tmp_path / "out", "10")
    assert {(who, name): rows[who][name] == "1" for who, name in expected} == expected
    assert {row[name] for row in rows.values() for name in SUSPECTS} == {"0", "1"}
    assert "more than 250,000" in (tmp_path / "out/feedback/huge.html").read_text("utf-8")
    assert "1 of 6 pass" in run("progress", tmp_path / "in/fixed it")[1]


def test_an_assignment_can_set_one(tmp_path):
    settings = 'title = "Hunt"\n[points]\nexpose_clear_diagonal = 3\n'
    file = write(tmp_path, {"assignment.toml": settings}) / "assignment.toml"
    assert run("release", "--assignment", file, "--out", tmp_path / "out")[0] == 0
    folder = write(tmp_path / "out/tensor-course/notebooks", {f"{LESSON}.ipynb": worked(LESSON)})
    assert "Hunt: 3 of 3 points" in run("progress", folder)[1]


def test_an_update_keeps_the_answer_and_the_fix(tmp_path):
    notebook = worked(LESSON, False, expose_find_peaks=SQUARE)
    notebook["metadata"]["tensor_course"]["made"] = "earlier"
    notebook["cells"].pop()
    fix = next(cell for cell in notebook["cells"] if "def find_peaks_mended" in cell["source"])
    fix["source"] = "def find_peaks_mended(heatmaps):\n    return 'mine'"
    assert "was updated" in run("update", write(tmp_path, {"a.ipynb": notebook}))[1]
    cells = nbformat.read(tmp_path / "a.ipynb", 4).cells
    before, now = (
        [cell["source"] for cell in each if cell["cell_type"] == "code"]
        for each in (notebook["cells"], cells)
    )
    assert now == before and "Summary" in cells[-1].source
