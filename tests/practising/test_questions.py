"""Check what every question promises, on 150 seeded questions of each topic."""

import ast
import hashlib
import random
import re
import warnings
from functools import cache
from pathlib import Path

import pytest
import torch
from torch.overrides import TorchFunctionMode

from checks import question
from checks.practising import composing
from checks.practising.misconceptions import MISCONCEPTIONS
from checks.practising.questions import format_answer
from checks.practising.topics import TOPICS

SEEDS = range(150)
#: A quiz is generated again from its seed, so instructors must be told if a digest changes.
DIGESTS = {
    "views": "f3869c7667d2",
    "stack": "ade5d375fbc6",
    "gather": "61fcdb63ee83",
    "index_add": "f0f46539699e",
    "slices": "904b18d74fe6",
    "gradients": "5a271b554d1b",
    "masks": "1dd2e6ad75ae",
}
every_topic = pytest.mark.parametrize("topic", TOPICS)


@cache
def sample_questions(topic):
    return [question(topic, seed) for seed in SEEDS]


def addresses(tensor):
    """Return the address of each element, in units of the element size."""
    size = tensor.untyped_storage().nbytes() // tensor.element_size()
    first = tensor.untyped_storage().data_ptr() // tensor.element_size()
    offsets = torch.arange(first, first + size)
    return offsets.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


class Undefined(BaseException):
    pass


class OnlyDefined(TorchFunctionMode):
    """Raises `Undefined` if a result is undefined, or differs between versions of torch."""

    def __torch_function__(self, call, types, args=(), kwargs=None):
        name = call.__name__
        first = args[0] if args else None
        result = call(*args, **(kwargs or {}))
        writes = name == "__setitem__" or re.fullmatch(r"[a-z_]+[a-z]_|__i(add|sub|mul)__", name)
        if writes and addresses(first).unique().numel() < first.numel():
            raise Undefined("a write to a tensor that overlaps itself")
        if name == "__setitem__" and isinstance(value := args[2], torch.Tensor):
            target = addresses(first)[args[1]]
            source = addresses(value)
            if source.ndim <= target.ndim:
                source = source.expand_as(target)
            overlaps = torch.isin(source.flatten().clone(), target.flatten().clone()).any()
            if overlaps and not source.equal(target):
                raise Undefined("a source that overlaps its target")
            if not (first[args[1]] == value.to(first.dtype)).all():
                raise Undefined("different values for one position")
        if name.removesuffix("_") == "scatter" and isinstance(args[3], torch.Tensor):
            raise Undefined("a scatter of values, which may repeat a position")
        if name.removesuffix("_") == "index_put" and not kwargs["accumulate"]:
            raise Undefined("a put that may repeat a position")
        if name == "take_along_dim" and not 0 <= args[1].max() < first.size(kwargs["dim"]):
            raise Undefined("an index out of range")
        if name == "amax" and (first == result.unsqueeze(args[1])).sum() > result.numel():
            raise Undefined("the gradient of a tie")
        return result


def outcome(code, tensors):
    *statements, last = ast.parse(code).body
    scope = {"torch": torch} | {name: each.clone() for name, each in tensors.items()}
    try:
        with warnings.catch_warnings(action="error"), OnlyDefined():
            exec(compile(ast.Module(statements, []), "question", "exec"), scope)
            return eval(compile(ast.Expression(last.value), "question", "eval"), scope)
    except (RuntimeError, IndexError, ValueError) as error:
        return error


@pytest.mark.parametrize(
    "code",
    [
        "x[:, 1:] = x[:, :-1]",
        "x[0][[0, 0]] = x[1, :2]",
        "x[:1].expand(2, -1)[0] = 0",
        "(x * 0).amax(1)",
    ],
)
def test_the_watch_for_undefined_behaviour_works(code):
    with pytest.raises(Undefined):
        outcome(f"{code}\nx", {"x": torch.arange(8).view(2, 4)})


@every_topic
def test_the_answer_is_torchs_and_rests_on_nothing_undefined(topic):
    for each in sample_questions(topic):
        real = outcome(each.code, each.tensors)
        assert type(real) is type(each.answer) and format_answer(real) == format_answer(
            each.answer
        ), each
        assert each.kind == "raises" or not isinstance(real, Exception), each
        assert each.kind not in ("memory", "write") or "reshape" not in each.code, each


@every_topic
def test_a_questions_text_rebuilds_its_tensors(topic):
    for each in sample_questions(topic):
        exec(each.text.removesuffix(each.code), scope := {"torch": torch})
        torch.testing.assert_close({name: scope[name] for name in each.tensors}, each.tensors)


@every_topic
def test_a_question_can_be_worked_in_the_head(topic):
    for each in sample_questions(topic):
        lines = each.code.splitlines()
        assert len(lines) <= 6 and max(map(len, lines)) <= 80 and len(each.tensors) <= 5, each
        assert len(re.findall(r"[\d.]+", format_answer(each.answer))) <= 9, each
        assert each.kind == "shape" or max(map(torch.numel, each.tensors.values())) <= 12, each
        assert {*each.tensors} <= {*re.findall(r"\w+", each.code)}, each


@every_topic
def test_there_are_dozens_of_forms_and_every_kind_and_length(topic):
    questions = sample_questions(topic)
    assert len({re.sub(r"[-\d.]*\d|\b\w+(?![\w(])", "", each.code) for each in questions}) > 72
    assert {(each.kind, each.steps) for each in questions} == {
        (kind, steps) for kind in TOPICS[topic].kinds for steps in (1, 2, 3)
    }
    raised = [isinstance(each.answer, Exception) for each in questions if each.kind == "raises"]
    assert 0.15 < sum(raised) / len(raised) < 0.85


@every_topic
def test_misreadings_are_wrong_and_differ(topic):
    for each in sample_questions(topic):
        answers = [format_answer(one.answer) for one in (each, *each.misreadings)]
        assert len(answers) == len({*answers}) > 1, each
        assert all(one.explanation.count("`") % 2 == 0 for one in each.misreadings)


def test_every_misconception_has_an_explanation_and_a_step():
    folder = Path(composing.__file__).parent
    code = "".join(p.read_text() for p in (folder / "composing.py", *folder.glob("steps/*.py")))
    calls = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)]
    makers = {"expression", "statement", "assign_to", "_mask_step", "_gather_step", "_cat_step"}
    step_calls = [call for call in calls if getattr(call.func, "id", "") in makers]
    named = {keyword.arg for call in step_calls for keyword in call.keywords}
    assert named - {None} <= set(MISCONCEPTIONS) <= set(re.findall(r"\w+", code))


def test_the_three_commonest_misreadings_give_what_their_holders_expect():
    def misread(topic, pattern, misconception, **choice):
        for seed in range(999):
            each = question(topic, seed, **choice)
            found = [one for one in each.misreadings if one.beliefs == (misconception,)]
            if found and re.fullmatch(pattern, each.code):
                return each.tensors, found[0].answer

    given, answer = misread("gather", r"x.gather\(1, idx\)", "other_dim", kind="value", steps=1)
    assert answer.equal(given["x"].gather(0, given["idx"]))
    given, answer = misread("index_add", r"x\[idx\] \+= 1\nx", "repeats_add_up", steps=1)
    counts = given["idx"].bincount(minlength=len(answer))
    assert (answer - given["x"]).view(len(answer), -1)[:, 0].equal(counts)
    given, answer = misread(
        "views", r"y = x.(flip|clone).*\ny \+= 20\nx", "copy_as_view", kind="write", steps=2
    )
    assert answer.equal(given["x"] + 20)


def digest(questions):
    parts = [
        (
            each.code,
            each.prompt,
            [*map(format_answer, each.tensors.values())],
            format_answer(each.answer),
        )
        + tuple((one.beliefs, format_answer(one.answer)) for one in each.misreadings)
        for each in questions
    ]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@every_topic
def test_a_seed_gives_the_same_question_on_every_machine_and_torch(topic):
    assert digest(sample_questions(topic)) == DIGESTS[topic]


def test_the_sessions_settings_and_random_streams_neither_matter_nor_change():
    streams = random.getstate(), torch.get_rng_state()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            again = [question("gradients", seed) for seed in range(20)]
    finally:
        torch.set_default_dtype(torch.float32)
    before = sample_questions("gradients")[:20]
    assert again == before and digest(again) == digest(before)
    assert random.getstate() == streams[0] and torch.get_rng_state().equal(streams[1])


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"topic": "gahter"}, "The topics are views, stack"),
        ({"topic": None}, "no topic None"),
        ({"seed": 1.5}, "whole number"),
        ({"kind": "gradient"}, "Its kinds are value, shape"),
        ({"steps": 4}, "1, 2 or 3 steps"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        question(**{"topic": "gather", "seed": 1} | arguments)


@pytest.mark.parametrize(
    "topic, seed, misconception, assumed",
    [
        ("gather", 563, "index_clamps", "each index in `x[:, idx]` is clamped"),
        ("views", 135, "plus_equals_rebinds", "`x += 20` leaves the tensor unchanged"),
        ("gradients", 95, "gradient_of_result", "`x.grad` is all ones"),
    ],
)
def test_an_explanation_says_what_its_option_assumes(topic, seed, misconception, assumed):
    [option] = [
        each for each in question(topic, seed).misreadings if each.beliefs == (misconception,)
    ]
    assert option.explanation.startswith(f"This answer assumes that {assumed}")
