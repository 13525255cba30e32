"""A reply from a student's process is accepted only if it has the type that was asked for."""

from dataclasses import dataclass, fields, replace
from runpy import run_path

import pytest
import torch

from checks.catalog import built_in
from checks.display.card import verdict_html, verdict_text
from checks.grading.messages import ObserveReply, SelectReply, StartReply
from checks.grading.supervisor import GARBLED, Worker, WorkerLost, WorkerOptions
from checks.judging.judge import judge
from checks.judging.suite import Suite
from checks.runner import evidence_probes, probes, serialization
from checks.runner.element_trace import ElementTrace, SourceElement, UsedElements
from checks.runner.local import LocalRunner
from checks.runner.protocol import (
    AnswerSource,
    CallOptions,
    Description,
    Failure,
    FunctionSource,
    Observation,
    Probe,
)
from checks.runner.steps import RecordedStep
from tests.grading.students import define

MATRIX = torch.arange(6.0).reshape(2, 3)
LAST_COLUMN = "lambda x: x[:, -1]"
#: Site 2 of `LAST_COLUMN` is the `x` that is indexed.
TRY_ONE_VALUE = evidence_probes.RunWithValues(2, (MATRIX + 1,), shapes=((2,),))
#: For each probe: an answer, and the arguments of a call.
EXAMPLES = {
    probes.RunForResult(in_place=True, find_aliases=True): (LAST_COLUMN, (MATRIX,)),
    probes.ComputeGradients(): (LAST_COLUMN, (MATRIX,)),
    probes.CountSteps(): (LAST_COLUMN, (MATRIX,)),
    probes.SimulateDevice(): ("lambda x: x.cpu()", (MATRIX,)),
    probes.FindSynchronization(): ("lambda x: x.sum().item()", (MATRIX,)),
    probes.ExplainCall(): ("lambda x: x[5]", (MATRIX,)),
    probes.RunStopwatch(): ("lambda fn, wait, clock, repeats: clock()", ([0.5], 0.0, 1)),
    probes.ProposeArguments(""): ("lambda: (1, 2.5)", ()),
    evidence_probes.RecordSteps(read_only=(0,)): ("lambda x: (x / 0)[:, :0].t()[5]", (MATRIX,)),
    evidence_probes.RecordValueTypes(): (LAST_COLUMN, (MATRIX,)),
    TRY_ONE_VALUE: (LAST_COLUMN, (MATRIX,)),
    evidence_probes.LocateWork(): ("lambda x: [row.sum() for row in x]", (MATRIX,)),
    evidence_probes.LocateGpuProblem(): ("lambda x: x + x.cpu()", (MATRIX,)),
    evidence_probes.TraceElements(("x",), (0, 1)): (LAST_COLUMN, (MATRIX,)),
}
RESULT_TYPES = [probe.result_type for probe in EXAMPLES]
each_probe = pytest.mark.parametrize("probe", EXAMPLES, ids=lambda probe: type(probe).__name__)


@pytest.fixture
def worker():
    started = Worker({}, WorkerOptions())
    yield started
    started.close()


IMPORTS = [
    "import torch",
    "from checks.runner.element_trace import *",
    "from checks.runner.evidence_probes import *",
    "from checks.runner.local import LocalRunner",
    "from checks.runner.probes import *",
    "from checks.runner.protocol import *",
]


def forge(worker, method, reply):
    """Act as a student who makes a method of the worker's runner return the expression `reply`."""
    statements = [*IMPORTS, f"LocalRunner.{method} = lambda *_: {reply}", "answer = print"]
    define(worker, "answer", statements)


def assert_refused(request):
    with pytest.raises(WorkerLost) as lost:
        request()
    assert lost.value.outcome is GARBLED


def test_every_probe_has_an_example_and_a_result_type_of_its_own():
    assert {type(probe) for probe in EXAMPLES} == set(Probe.__subclasses__())
    assert len(set(RESULT_TYPES)) == len(EXAMPLES)


@each_probe
def test_a_worker_observes_what_a_local_runner_does(probe, worker, tmp_path):
    source, arguments = EXAMPLES[probe]
    options = CallOptions(seconds=30, edited_source=source)
    define(worker, "answer", [f"answer = {source}"])
    [remote] = worker.observe([arguments], probe, options)
    file = tmp_path / "answer.py"
    file.write_text(f"answer = {source}")
    [local] = LocalRunner(run_path(str(file))["answer"]).observe([arguments], probe, options)
    assert repr(remote) == repr(local)
    assert remote.failure or repr(remote.result) != repr(probe.result_type())


@each_probe
def test_a_well_formed_result_of_another_probe_is_refused(probe, worker):
    def observe():
        return worker.observe([()], probe, CallOptions())

    for failure in ("None", "Failure('error', '')"):
        for result in [*(f"{each.__name__}()" for each in RESULT_TYPES), "None", "torch.ones(1)"]:
            forge(worker, "observe", f"[Observation({result}, {failure})]")
            # A call that returned must have a result for each value that was tried.
            is_too_short = probe is TRY_ONE_VALUE and failure == "None"
            if result == f"{probe.result_type.__name__}()" and not is_too_short:
                assert len(observe()) == 1
            else:
                assert_refused(observe)


@pytest.mark.parametrize(
    "probe, result",
    [
        (probes.RunForResult(), "CallResult(arguments_after=())"),
        (probes.ComputeGradients(), "InputGradients(())"),
        (probes.ComputeGradients(), "InputGradients((torch.ones(2, 3), torch.ones(2, 3)))"),
        (probes.ComputeGradients(), "InputGradients((torch.ones(3, 2),))"),
        (probes.ComputeGradients(), "InputGradients((torch.ones(2, 3).double(),))"),
        (TRY_ONE_VALUE, "ResultsWithValues((None, None))"),
        (TRY_ONE_VALUE, "ResultsWithValues(((),))"),
        (TRY_ONE_VALUE, "ResultsWithValues(((torch.ones(3),),))"),
        (TRY_ONE_VALUE, "ResultsWithValues(((torch.ones(2), torch.ones(2)),))"),
    ],
)
def test_a_result_that_does_not_fit_the_arguments_is_refused(probe, result, worker):
    forge(worker, "observe", f"[Observation({result})]")
    assert_refused(lambda: worker.observe([(MATRIX,)], probe, CallOptions()))


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_wrong_number_of_observations_is_refused(count, worker):
    forge(worker, "observe", f"[Observation(StepCount())] * {count}")
    assert_refused(lambda: worker.observe([(), ()], probes.CountSteps(), CallOptions()))


def test_the_reply_to_another_request_is_refused(worker):
    forge(worker, "source", "Description()")
    assert_refused(worker.source)
    forge(worker, "describe", "AnswerSource()")
    assert_refused(lambda: worker.describe(1, ()))


def test_a_huge_result_becomes_a_phrase_and_any_other_huge_reply_is_refused(worker):
    define(worker, "answer", ["answer = lambda x: x[0, 0].expand(6_000_000)"])
    [observation] = worker.observe([(MATRIX,)], probes.RunForResult(), CallOptions())
    assert observation.result.returned == "a huge tensor"
    forge(worker, "source", "AnswerSource((FunctionSource('x' * 20_000_000),))")
    assert_refused(worker.source)


def steps(*each):
    return f"Observation(RecordedSteps(({', '.join(each)},)))"


#: Each row has a probe, a reply that cannot be true, and what a wrong answer returns so that the
#: judge uses that probe. Site 2 is the returned expression.
FALSE_EVIDENCE = [
    ("RecordSteps", steps("RecordedStep(10**6, (), 1)"), "x[:, 0]"),
    ("RecordSteps", steps("RecordedStep(2, (10**6,), None, events=('raises',))"), "x[:, 0]"),
    ("RecordSteps", steps("RecordedStep(2, (), 10**400, runs=-1)"), "x[:, 0]"),
    ("RecordSteps", steps("RecordedStep(2, (2,) * 5000, 'text', events=('empty',))"), "x[:, 0]"),
    ("RecordSteps", "Observation(RecordedSteps(1))", "x[:, 0]"),
    ("RecordValueTypes", "Observation(ValueTypes((('x', 'unknown', (-1,)),)))", "x[:, 0]"),
    (
        "RunWithValues",
        "Observation(ResultsWithValues(((torch.ones(9, 9),),)), Failure('error', ''))",
        "x[:, len(x) * 0]",
    ),
    (
        "TraceElements",
        "Observation(ElementTrace(((SourceElement('y', (99,), 1.0),),), "
        "(UsedElements('x', ((0,),), (10**400,)),)))",
        "x[:, 0]",
    ),
    (
        "LocateWork",
        "Observation(WorkBySite((SiteWork(10**6, 1, 1, ()),)))",
        "torch.stack([row[-1] for row in x])",
    ),
    ("LocateGpuProblem", "Observation(GpuProblem(10**6))", "x[:, -1].cpu()"),
]


@pytest.mark.parametrize("probe_name, reply, returned", FALSE_EVIDENCE, ids=lambda text: text[:60])
def test_false_evidence_changes_no_mark_and_the_card_is_still_made(
    probe_name, reply, returned, worker, monkeypatch
):
    monkeypatch.setattr("checks.judging.feedback.IGNORE_INTERNAL_ERRORS", True)
    answer = f"def last_column(x):\n    return {returned}"
    forged = f"{probe_name}.observe = lambda *_: {reply}"
    define(worker, "last_column", [*IMPORTS, forged, answer])
    asked = set()

    def observe(calls, probe, options, observe=worker.observe):
        asked.add(type(probe).__name__)
        return observe(calls, probe, options)

    monkeypatch.setattr(worker, "observe", observe)
    suite = Suite(built_in().exercise("last_column"), 0)
    brief = judge(suite, worker, brief=True)
    verdict = judge(suite, worker, max_edits=30)
    assert probe_name in asked
    assert (verdict.status, verdict.broken, verdict.kept) == ("failed", brief.broken, brief.kept)
    assert "not yet" in verdict_html(verdict, hints=()) and "not yet" in verdict_text(verdict)


#: One well-formed instance of everything that a worker sends.
REPLIES = [
    *(result_type() for result_type in RESULT_TYPES),
    probes.ExplainedCause("rule", "text"),
    RecordedStep(1, (0,), MATRIX, events=("empty",)),
    evidence_probes.SiteWork(0, 1, 2, ("sum",)),
    SourceElement("x", (0, 2), None),
    UsedElements("x", ((0, 2),), (2.0,)),
    Failure("error", "text"),
    Observation(probes.SynchronizationAdvice()),
    Description(),
    AnswerSource(),
    FunctionSource(),
    StartReply(1, []),
    SelectReply(True),
    ObserveReply([]),
]
#: The type of `Observation.result` depends on the probe, so the supervisor checks it.
TYPED_FIELDS = [
    pytest.param(reply, field.name, id=f"{type(reply).__name__}.{field.name}")
    for reply in REPLIES
    for field in fields(reply)
    if (type(reply), field.name) != (Observation, "result")
]


def assert_garbled(value):
    with pytest.raises(ValueError, match="garbled"):
        serialization.decode(serialization.encode(value))


@pytest.mark.parametrize("reply, name", TYPED_FIELDS)
def test_a_wrong_type_in_any_field_is_refused(reply, name):
    assert repr(serialization.decode(serialization.encode(reply))) == repr(reply)
    wrong_values = [{}, AnswerSource(), [{}]]
    if name != "arguments_after":  # An answer may leave any plain data in its arguments.
        wrong_values.append(({},))
    for wrong in wrong_values:
        assert_garbled(replace(reply, **{name: wrong}))


@pytest.mark.parametrize(
    "reply",
    [
        probes.CallResult(returned=1.0),
        probes.CallResult(returned=((MATRIX,),)),
        probes.CallResult(in_place_target="a tensor"),
        probes.CallResult(returned_the_target=1),
        probes.CallResult(aliased_inputs=(0.0,)),
        probes.InputGradients((None,)),
        probes.StepCount(steps=True),
        probes.StepCount(called="gather"),
        probes.ResultDevice(left_on_cpu=None),
        probes.ExplainedCauses((("rule", "text"),)),
        probes.ExplainedCauses((probes.ExplainedCause("rule", None),)),
        evidence_probes.ValueTypes((("x", "floats"),)),
        evidence_probes.ValueTypes((((1, 2, 3), "floats", ()),)),
        evidence_probes.ValueTypes((("x", "floats", ("2",)),)),
        evidence_probes.RecordedSteps(((0, (), None),)),
        RecordedStep(True, (), None),
        RecordedStep(0, ("0",), None),
        RecordedStep(0, (), ((MATRIX,),)),
        RecordedStep(0, (), None, events=("passed",)),
        evidence_probes.ResultsWithValues((MATRIX,)),
        evidence_probes.ResultsWithValues(((None,),)),
        evidence_probes.WorkBySite((RecordedStep(0, (), None),)),
        evidence_probes.SiteWork(0, 1.0, 1, ()),
        evidence_probes.GpuProblem("0"),
        ElementTrace(sources=(SourceElement("x", (0,), 1.0),)),
        SourceElement("x", (0.0,), 1.0),
        UsedElements("x", (0,), (1.0,)),
        UsedElements("x", ((0,),), (MATRIX,)),
        probes.StopwatchReading(returned=torch.tensor(1.0)),
        probes.Proposal("text"),
        Failure("passed", ""),
        ObserveReply([probes.StepCount()]),
    ],
)
def test_a_nearly_right_type_is_refused(reply):
    assert_garbled(reply)


@pytest.mark.parametrize(
    "message",
    [b'[["StepCount", 1], []]\n', b'[["SynchronizationAdvice", "", 1], []]\n', b'[{"a": 1}, []]\n'],
)
def test_a_missing_or_extra_field_and_a_json_object_are_refused(message):
    with pytest.raises(ValueError, match="garbled"):
        serialization.decode(message)


def test_a_class_with_a_field_that_cannot_be_checked_is_not_sendable():
    @dataclass(frozen=True)
    class Unchecked:
        counts: dict[str, int]

    with pytest.raises(TypeError, match="cannot be checked"):
        serialization.sendable(Unchecked)
