"""`show` and `playground` draw what code really does to tensors."""

import ast
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from textwrap import dedent
from typing import Any

from torch import nn

from checks.display.linked_grids import AxisNames
from checks.display.output import notebook_shell
from checks.display.scene import MAX_PLAIN_SQUARES, Grid, Scene, StepSummary, WindowInfo, plain_grid
from checks.display.scene_output import publish_scene
from checks.display.text import grid_text, scene_text
from checks.display.traced_scene import scene_from_traces
from checks.display.windows import MAX_WHOLE_TENSOR_ELEMENTS, Window, WindowSet
from checks.pitfalls.explain import explain
from checks.runtime.formatting import format_shape
from checks.runtime.frames import error_text
from checks.runtime.isolation import IS_RUNNING_AN_ANSWER
from checks.runtime.model_copies import named_tensors_with_models
from checks.runtime.parsing import parse_module
from checks.tracing.limits import Untraceable
from checks.tracing.trace import (
    CodeOrFunction,
    Trace,
    TracedCall,
    origin_finder_of,
    trace,
    trace_each_call,
)


def show(code: CodeOrFunction, *, axes: AxisNames | None = None, **tensors: Any) -> None:
    """Draw `code`, a string or a function, with each element of the result linked to its sources.

        show("x.T.reshape(-1)[ids]", x=x, ids=ids, steps=True)

    `axes` names dimensions, as in `{"flat": "B N", "result": "B C N"}`. `steps=True` draws one
    picture for each call. A large tensor is seen through a window that can be moved.
    """
    if IS_RUNNING_AN_ANSWER.get():  # The checker is running an answer that calls `show`.
        return
    # `steps` is not declared as a parameter of `show`, because the user's code may take its own
    # argument called `steps`. That argument must stay in `tensors`, and keep its order there.
    by_steps = False
    if isinstance(tensors.get("steps"), bool) and not _reads_name(code, "steps"):
        by_steps = tensors.pop("steps")
    title = _title(code, tensors)
    axes = _validate_axes(axes, code, tensors)
    steps = trace_each_call(code, tensors) if by_steps else []
    if steps:
        _show_steps(title, steps, axes)
    else:
        _show_trace(title, trace(code, **tensors), axes)


def playground(code: str, *, axes: AxisNames | None = None, **tensors: Any) -> None:
    """Draw `code` as `show` does, with a box in which to edit it. An error replaces the result."""
    from checks.display.viewer import TraceViewer
    from checks.display.widget import code_editor

    if not isinstance(code, str):
        raise TypeError('A playground starts from a string of code, such as "x[0]".')
    # The result's rank changes with the code, so only the inputs keep their axis names.
    input_axes = _without_result(_validate_axes(axes, code, tensors))
    windows = WindowSet()

    # Moving a window redraws the same code, which need not be traced again.
    @lru_cache(maxsize=1)
    def trace_edited(code: str) -> _TracesAndErrors:
        return _trace_each({"result": code}, tensors)

    def draw(code: str) -> Scene:
        return _scene_with_errors("", trace_edited(code), tensors, input_axes, (), windows)

    input_elements = sum(tensor.numel() for tensor in named_tensors_with_models(tensors).values())
    # A viewer may free large inputs to save memory. Small inputs count as 0, so they are kept.
    held_elements = input_elements if input_elements > MAX_WHOLE_TENSOR_ELEMENTS else 0
    controls = {"code": code_editor(dedent(code).strip())}
    TraceViewer(draw, controls, windows, held_elements).publish()


def scene_from_code(
    codes: Mapping[str, str],
    tensors: dict[str, Any],
    axes: AxisNames | None = None,
    notes: Sequence[str] = (),
    title: str | None = None,
) -> Scene:
    """Return one scene for several pieces of code that run on the same inputs.

    `codes` maps each result's name to its code. An error is shown in the scene, and is not raised.
    The title is the code itself, unless one is given.
    """
    if title is None:
        title = "\n".join(codes.values())
    outcome = _trace_each(codes, tensors)
    return _scene_with_errors(title, outcome, tensors, axes or {}, notes, WindowSet())


def _show_trace(title: str, traced: Trace, axes: AxisNames) -> None:
    """Show one result. It needs a widget only if it has windows to move."""
    traces = {"result": traced}
    windows = WindowSet()
    scene = scene_from_traces(title, traces, axes, windows=windows)
    if not (scene.has_windows and notebook_shell()):
        publish_scene(scene)
        return
    from checks.display.viewer import TraceViewer

    # The viewer's first drawing reuses the scene from above.
    unused_scenes = [scene]

    def draw() -> Scene:
        if unused_scenes:
            return unused_scenes.pop()
        return scene_from_traces(title, traces, axes, windows=windows)

    TraceViewer(draw, {}, windows, origin_finder_of(traced).held_elements).publish()


def _show_steps(title: str, steps: Sequence[TracedCall], axes: AxisNames) -> None:
    """Show the result of one call at a time, with a slider that chooses the call."""
    windows = WindowSet()
    summaries = [
        StepSummary(step.code, format_shape(step.traced.result), step.kind) for step in steps
    ]

    def draw(step: int) -> Scene:
        name = f"step {step}"
        step_axes = _without_result(axes)
        if step == len(steps) and "result" in axes:
            step_axes[name] = axes["result"]
        traces = {name: steps[step - 1].traced}
        scene = scene_from_traces(title, traces, step_axes, windows=windows)
        return replace(scene, steps=summaries, current_step=step)

    first_scene = draw(1)
    text = _steps_text(first_scene, steps)
    if not notebook_shell():
        publish_scene(first_scene, text=text)
        return
    from checks.display.viewer import TraceViewer
    from checks.display.widget import slider

    controls = {"step": slider("step", low=1, high=len(steps), value=1)}
    held_elements = origin_finder_of(steps[0].traced).held_elements
    TraceViewer(draw, controls, windows, held_elements).publish(text)


def _steps_text(first_scene: Scene, steps: Sequence[TracedCall]) -> str:
    """Return the inputs and then the result of every step, since plain text has no slider."""
    only_inputs = replace(first_scene, panels=first_scene.panels[:-1], example=None, notes=())
    lines = [scene_text(only_inputs)]
    for number, step in enumerate(steps, 1):
        lines += [f"step {number}: {step.code}", grid_text(_unlinked_grid(step))]
    return "\n".join([*lines, *first_scene.notes])


def _unlinked_grid(step: TracedCall) -> Grid:
    """Return the values of a step's result, or only those of its first window if it is large."""
    result = step.traced.result
    window = Window.at_start_of(result, MAX_PLAIN_SQUARES)
    grid = plain_grid(" ", result[window.slices])
    info = None
    if not window.is_whole:
        info = WindowInfo(window.start, window.sizes, summary="", overviews=())
    return replace(grid, shape=window.shape, badges=[step.kind, *grid.badges], window=info)


@dataclass(frozen=True)
class _TracesAndErrors:
    #: The trace of each piece of code that ran, by the name of its result.
    traces: dict[str, Trace]
    #: The errors of the other pieces, with their causes and fixes.
    errors: str


def _trace_each(codes: Mapping[str, str], tensors: dict[str, Any]) -> _TracesAndErrors:
    traces = {}
    error_lines = []
    for name, code in codes.items():
        try:
            traces[name] = trace(code, **tensors)
        except Exception as error:
            prefix = f"{name}: " if len(codes) > 1 else ""
            error_lines.append(prefix + error_text(error))
            error_lines += _causes_and_fixes(code, tensors, error)
    return _TracesAndErrors(traces, "\n".join(error_lines))


def _causes_and_fixes(code: str, tensors: dict[str, Any], error: Exception) -> list[str]:
    # `explain` runs the code to its end. If the tracer stopped the code early, that run might never
    # finish.
    if isinstance(error, TimeoutError | Untraceable) or not code.strip():
        return []
    lines = []
    for finding in explain(code, **tensors).findings:
        lines.append(finding.cause)
        if finding.fix_is_code:
            lines += [f"Try `{line}`" for line in finding.fix.splitlines()]
        else:
            lines.append(finding.fix)
    return lines


def _scene_with_errors(
    title: str,
    outcome: _TracesAndErrors,
    tensors: dict[str, Any],
    axes: AxisNames,
    notes: Sequence[str],
    windows: WindowSet,
) -> Scene:
    """Return a scene of the results and the errors. If no code ran, it shows only the inputs."""
    if outcome.traces:
        scene = scene_from_traces(title, outcome.traces, axes, notes, windows)
        return replace(scene, error=outcome.errors)
    inputs = named_tensors_with_models(tensors)
    grids = [plain_grid(name, tensor, MAX_WHOLE_TENSOR_ELEMENTS) for name, tensor in inputs.items()]
    return Scene(title, grids, notes, outcome.errors)


def _reads_name(code: CodeOrFunction, name: str) -> bool:
    """Return whether `code` expects a value called `name`: as a parameter, or as a variable."""
    try:
        if not isinstance(code, str):
            return name in inspect.signature(getattr(code, "forward", code)).parameters
        tree = parse_module(dedent(code).strip())
    except (SyntaxError, TypeError, ValueError):
        return False
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id == name:
            # Code that starts by assigning to the name does not need it to be passed.
            return not isinstance(node.ctx, ast.Store)
    return False


def _validate_axes(
    axes: AxisNames | None, code: CodeOrFunction, tensors: dict[str, Any]
) -> AxisNames:
    """Return `axes`, or {} for None. Raise an error if it has the wrong type or an unknown name."""
    if axes is None:
        return {}
    if not isinstance(axes, Mapping) or not all(isinstance(each, str) for each in axes.values()):
        raise TypeError('`axes` maps a tensor\'s name to a string, such as {"x": "R C"}.')
    # If `code` is a module, its own parameters can have axis names too.
    inputs = named_tensors_with_models({"": code} | tensors)
    unknown_names = axes.keys() - {"result", *inputs}
    if unknown_names:
        name = next(iter(unknown_names))
        raise ValueError(f"`axes` names {name!r}, which is neither a given tensor nor 'result'.")
    return axes


def _without_result(axes: AxisNames) -> dict[str, str]:
    return {name: names for name, names in axes.items() if name != "result"}


def _title(code: CodeOrFunction, tensors: dict[str, Any]) -> str:
    """Return the code itself if it is a string, and otherwise a call such as "f(x, ids)"."""
    if isinstance(code, str):
        return dedent(code).strip()
    class_name = type(code).__name__ if isinstance(code, nn.Module) else ""
    name = getattr(code, "__name__", class_name)
    if not name.isidentifier():
        name = "function"
    return f"{name}({', '.join(tensors)})"
