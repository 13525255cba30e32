"""`show` and `playground`: a picture of what code really does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from textwrap import dedent
from typing import Any

from checks.display.linking import Axes, scene_of
from checks.display.live import publish_scene
from checks.display.scene import Scene, plain_grid
from checks.pitfalls.explain import explain
from checks.running.frames import error_text
from checks.running.isolation import ANSWERING
from checks.running.tensors import named_tensors
from checks.tracing.probing import Untraceable
from checks.tracing.trace import MOST_ELEMENTS, Code, trace


def show(code: Code, *, axes: Axes | None = None, **tensors: Any) -> None:
    """Draw `code`, a string or a function, with every result cell linked to its sources.

    `axes` names dimensions, as in `{"flat": "B N", "result": "B C N"}`.
    """
    if ANSWERING.get():
        return
    traced = trace(code, **tensors)
    publish_scene(scene_of(_title(code, tensors), {"result": traced}, _checked(axes, tensors)))


def playground(code: str, *, axes: Axes | None = None, **tensors: Any) -> None:
    """`show`, with a box in which to edit the code. An error appears in place of the picture."""
    from checks.display.widget import Explorer, editor

    if not isinstance(code, str):
        raise TypeError('A playground starts from a string of code, such as "x[0]".')
    # The result's rank changes with the code, so only the inputs keep their names.
    named = {name: names for name, names in _checked(axes, tensors).items() if name != "result"}

    def draw(code: str) -> Scene:
        return attempted({"result": code}, tensors, named, title="")

    Explorer(draw, {"code": editor(dedent(code).strip())})._ipython_display_()


def attempted(
    codes: Mapping[str, str],
    tensors: dict[str, Any],
    axes: Axes | None = None,
    notes: Sequence[str] = (),
    title: str | None = None,
) -> Scene:
    """One scene for several pieces of code on the same inputs, with torch's errors drawn in."""
    traces, errors = {}, []
    for name, code in codes.items():
        try:
            traces[name] = trace(code, **tensors)
        except Exception as error:
            errors.append(f"{name}: " * (len(codes) > 1) + error_text(error))
            errors += _causes(code, tensors, error)
    title = "\n".join(codes.values()) if title is None else title
    if traces:
        return replace(scene_of(title, traces, axes or {}, notes), error="\n".join(errors))
    grids = [plain_grid(*each, MOST_ELEMENTS) for each in named_tensors(tensors).items()]
    return Scene(title, grids, notes, "\n".join(errors))


def _causes(code: str, tensors: dict[str, Any], error: Exception) -> list[str]:
    # Where the tracer gave up early, running the code to its end might never finish.
    if isinstance(error, TimeoutError | Untraceable) or not code.strip():
        return []
    lines = []
    for finding in explain(code, **tensors).findings:
        tries = [f"Try `{line}`" for line in finding.fix.splitlines()]
        lines += [finding.cause, *(tries if finding.fix_is_code else [finding.fix])]
    return lines


def _checked(axes: Axes | None, tensors: dict[str, Any]) -> Axes:
    if axes is None:
        return {}
    if not isinstance(axes, Mapping) or not all(isinstance(each, str) for each in axes.values()):
        raise TypeError('`axes` maps a tensor\'s name to a string, such as {"x": "R C"}.')
    for name in axes.keys() - {"result", *named_tensors(tensors)}:
        raise ValueError(f"`axes` names {name!r}, which is neither a given tensor nor 'result'.")
    return axes


def _title(code: Code, tensors: dict[str, Any]) -> str:
    if isinstance(code, str):
        return dedent(code).strip()
    name = getattr(code, "__name__", "")
    return f"{name if name.isidentifier() else 'function'}({', '.join(tensors)})"
