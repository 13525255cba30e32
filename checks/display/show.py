"""`show` and `playground`: a picture of what code really does."""

import ast
import inspect
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from textwrap import dedent
from typing import Any

from torch import nn

from checks.display.output import notebook
from checks.display.scene import Grid, Scene, Window, plain_grid
from checks.display.scene_output import publish_scene
from checks.display.text import grid_text, scene_text
from checks.display.traced_scene import Axes, scene_of
from checks.display.windows import WHOLE, Pane, Windows
from checks.pitfalls.explain import explain
from checks.runtime.formatting import shape_of
from checks.runtime.frames import error_text
from checks.runtime.isolation import ANSWERING
from checks.runtime.model_copies import named_with_models
from checks.tracing.limits import Untraceable
from checks.tracing.trace import Code, Trace, lineage, stages, trace


def show(code: Code, *, axes: Axes | None = None, **tensors: Any) -> None:
    """Draw `code`, a string or a function, with every result cell linked to its sources.

        show("x.T.reshape(-1)[ids]", x=x, ids=ids, steps=True)

    `axes` names dimensions, as in `{"flat": "B N", "result": "B C N"}`. `steps=True` draws one
    picture for each call. A large tensor is seen through a window that can be moved.
    """
    if ANSWERING.get():
        return
    # `steps` is no parameter, since code may have a value of that name, which must keep its place.
    by_call = (
        isinstance(tensors.get("steps"), bool) and not _uses(code, "steps") and tensors.pop("steps")
    )
    title, named, windows = _title(code, tensors), _checked(axes, code, tensors), Windows()
    if by_call and _step_through(title, code, tensors, named):
        return
    traced = trace(code, **tensors)
    scene = scene_of(title, {"result": traced}, named, (), windows)
    if not (scene.has_windows and notebook()):
        return publish_scene(scene)
    from checks.display.viewer import Viewer

    first = [scene]

    def draw() -> Scene:
        return first.pop() if first else scene_of(title, {"result": traced}, named, (), windows)

    Viewer(draw, {}, windows, lineage(traced).held).publish()


def _step_through(title: str, code: Code, tensors: dict[str, Any], axes: Axes) -> bool:
    """False if the code makes no call."""
    chain, windows = stages(code, tensors), Windows()
    if not chain:
        return False
    steps = [(each.code, shape_of(each.traced.result), each.kind) for each in chain]

    def draw(step: int) -> Scene:
        name, named = f"step {step}", {key: each for key, each in axes.items() if key != "result"}
        if step == len(chain) and "result" in axes:
            named[name] = axes["result"]
        scene = scene_of(title, {name: chain[step - 1].traced}, named, (), windows)
        return replace(scene, steps=steps, step=step)

    start = draw(1)
    lines = [scene_text(replace(start, panels=start.panels[:-1], example=None, notes=()))]
    for number, stage in enumerate(chain, 1):
        lines += [f"step {number}: {stage.code}", grid_text(_corner(stage.traced, stage.kind))]
    text = "\n".join([*lines, *start.notes])
    if not notebook():
        publish_scene(start, text=text)
        return True
    from checks.display.viewer import Viewer
    from checks.display.widget import slider

    controls = {"step": slider("step", 1, len(chain), 1)}
    Viewer(draw, controls, windows, lineage(chain[0].traced).held).publish(text)
    return True


def _corner(traced: Trace, kind: str) -> Grid:
    """A step's values without their links, or those in its first window."""
    pane = Pane.of(traced.result, 400)
    whole = plain_grid(" ", traced.result[pane.slices])
    window = None if pane.is_whole else Window(pane.start, pane.sizes, "", ())
    return replace(whole, shape=pane.shape, badges=[kind, *whole.badges], window=window)


def playground(code: str, *, axes: Axes | None = None, **tensors: Any) -> None:
    """`show`, with a box in which to edit the code. An error appears in place of the picture."""
    from checks.display.viewer import Viewer
    from checks.display.widget import editor

    if not isinstance(code, str):
        raise TypeError('A playground starts from a string of code, such as "x[0]".')
    # The result's rank changes with the code, so only the inputs keep their names.
    named = {name: each for name, each in _checked(axes, code, tensors).items() if name != "result"}
    windows = Windows()

    @lru_cache(maxsize=1)
    def tried(code: str) -> tuple[dict[str, Trace], str]:
        return _tried({"result": code}, tensors)

    def draw(code: str) -> Scene:
        return _drawn("", *tried(code), tensors, named, (), windows)

    held = sum(each.numel() for each in named_with_models(tensors).values())
    Viewer(draw, {"code": editor(dedent(code).strip())}, windows, held * (held > WHOLE)).publish()


def attempted(
    codes: Mapping[str, str],
    tensors: dict[str, Any],
    axes: Axes | None = None,
    notes: Sequence[str] = (),
    title: str | None = None,
) -> Scene:
    """One scene for several pieces of code on the same inputs, with torch's errors drawn in."""
    title = "\n".join(codes.values()) if title is None else title
    return _drawn(title, *_tried(codes, tensors), tensors, axes or {}, notes, Windows())


def _tried(codes: Mapping[str, str], tensors: dict[str, Any]) -> tuple[dict[str, Trace], str]:
    traces, errors = {}, []
    for name, code in codes.items():
        try:
            traces[name] = trace(code, **tensors)
        except Exception as error:
            errors.append(f"{name}: " * (len(codes) > 1) + error_text(error))
            errors += _causes(code, tensors, error)
    return traces, "\n".join(errors)


def _drawn(
    title: str,
    traces: dict[str, Trace],
    error: str,
    tensors: dict[str, Any],
    axes: Axes,
    notes: Sequence[str],
    windows: Windows,
) -> Scene:
    if traces:
        return replace(scene_of(title, traces, axes, notes, windows), error=error)
    grids = [plain_grid(*each, WHOLE) for each in named_with_models(tensors).items()]
    return Scene(title, grids, notes, error)


def _uses(code: Code, name: str) -> bool:
    with suppress(SyntaxError, TypeError, ValueError):
        if not isinstance(code, str):
            return name in inspect.signature(getattr(code, "forward", code)).parameters
        nodes = ast.walk(ast.parse(dedent(code).strip()))
        uses = [each.ctx for each in nodes if isinstance(each, ast.Name) and each.id == name]
        return bool(uses) and not isinstance(uses[0], ast.Store)
    return False


def _causes(code: str, tensors: dict[str, Any], error: Exception) -> list[str]:
    # Where the tracer gave up early, running the code to its end might never finish.
    if isinstance(error, TimeoutError | Untraceable) or not code.strip():
        return []
    lines = []
    for finding in explain(code, **tensors).findings:
        tries = [f"Try `{line}`" for line in finding.fix.splitlines()]
        lines += [finding.cause, *(tries if finding.fix_is_code else [finding.fix])]
    return lines


def _checked(axes: Axes | None, code: Code, tensors: dict[str, Any]) -> Axes:
    if axes is None:
        return {}
    if not isinstance(axes, Mapping) or not all(isinstance(each, str) for each in axes.values()):
        raise TypeError('`axes` maps a tensor\'s name to a string, such as {"x": "R C"}.')
    given = named_with_models({"": code} | tensors)
    for name in axes.keys() - {"result", *given}:
        raise ValueError(f"`axes` names {name!r}, which is neither a given tensor nor 'result'.")
    return axes


def _title(code: Code, tensors: dict[str, Any]) -> str:
    if isinstance(code, str):
        return dedent(code).strip()
    name = getattr(code, "__name__", type(code).__name__ if isinstance(code, nn.Module) else "")
    return f"{name if name.isidentifier() else 'function'}({', '.join(tensors)})"
