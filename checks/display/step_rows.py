"""Lay out the steps of a failing case as rows: each line of code, with its parts below it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from checks.judging.steps import name_of_not_finite
from checks.judging.verdict import Step
from checks.runtime.formatting import dtype_name, format_number, format_shape, format_values

#: The elements of a tensor are shown only if their text is at most this long.
MAX_VALUES_LENGTH = 64
#: A part that continues the part above starts with "…", if that saves this many characters.
MIN_SHORTENED_LENGTH = 12
#: In plain text, code is padded to this width. Longer code has its value on the next line.
MAX_CODE_WIDTH = 52
#: Steps inside more helpers than this are left out. That keeps a recursion short.
MAX_SHOWN_DEPTH = 6


@dataclass(frozen=True)
class StepRow:
    #: The line number, or "" for a part of a line.
    number: str
    code: str
    value: str
    #: A remark about this step, such as "raises the error".
    note: str
    #: Whether the note is about a problem. Otherwise it gives the value that would have worked.
    is_marked: bool
    #: The helper that this line is in, if the row above is not in it too.
    helper: str
    parts: list["StepRow"]

    @property
    def has_note_inside(self) -> bool:
        return any(part.note or part.has_note_inside for part in self.parts)


def step_rows(steps: Sequence[Step], with_dtypes: bool) -> list[StepRow]:
    """Nest the steps. In `steps`, the parts of a line come before the line, one level deeper."""
    waiting: list[tuple[Step, list[StepRow]]] = []
    for step in steps:
        if step.depth > MAX_SHOWN_DEPTH:
            continue
        parts: list[tuple[Step, list[StepRow]]] = []
        while step.is_line and waiting and waiting[-1][0].depth > step.depth:
            parts.insert(0, waiting.pop())
        waiting.append((step, _sibling_rows(parts, step, with_dtypes)))
    return _sibling_rows(waiting, None, with_dtypes)


def _sibling_rows(
    siblings: list[tuple[Step, list[StepRow]]], parent: Step | None, with_dtypes: bool
) -> list[StepRow]:
    rows = []
    previous = parent
    for step, parts in siblings:
        enters_helper = step.is_line and (previous is None or previous.helper != step.helper)
        value = _value_text(step.value, with_dtypes)
        if step.runs > 1:
            value += f" (the last of {step.runs} runs)"
        rows.append(
            StepRow(
                number=str(step.line) if step.is_line else "",
                code=_shortened_code(step, previous),
                value=value.strip(),
                note=_note(step),
                is_marked=step.mark is not None,
                helper=step.helper if enters_helper else "",
                parts=parts,
            )
        )
        previous = step
    return rows


def _shortened_code(step: Step, previous: Step | None) -> str:
    if previous is None or previous.is_line or step.is_line:
        return step.code
    rest = step.code.removeprefix(previous.code)
    is_continued = rest != step.code and rest.startswith((".", "["))
    return f"…{rest}" if is_continued and len(previous.code) >= MIN_SHORTENED_LENGTH else step.code


def _note(step: Step) -> str:
    notes = []
    if step.mark == "raises":
        notes.append("raises the error")
    elif step.mark == "caught":
        notes.append("raises an error that is caught")
    elif step.mark == "empty":
        notes.append("is empty")
    elif step.mark == "not finite":
        notes.append(f"the first {name_of_not_finite(step.value)}")
    if step.needed is not None:
        notes.append(f"with {_needed_text(step)}, the final values are right")
    return "; ".join(notes)


def _needed_text(step: Step) -> str:
    needed = step.needed
    if not isinstance(needed, Tensor):
        return str(needed)
    if needed.shape != step.value.shape:
        return f"shape {format_shape(needed)}"
    return _elements_text(needed) or "other values"


def _value_text(value: object, with_dtypes: bool) -> str:
    if isinstance(value, Tensor):
        dtype = dtype_name(value.dtype) if with_dtypes else ""
        return "  ".join(filter(None, [format_shape(value), dtype, _elements_text(value)]))
    if isinstance(value, tuple | list):
        return _sequence_text(value)
    if isinstance(value, int | float):
        return format_number(value)
    return "" if value is None else str(value)


def _sequence_text(items: Sequence[object]) -> str:
    texts = [
        f"tensor {format_shape(item)}" if isinstance(item, Tensor) else _value_text(item, False)
        for item in items
    ]
    # Without its brackets, a sequence of one tensor would look like that tensor.
    if len(items) != 1 and all(isinstance(item, Tensor) for item in items):
        with_elements = [_value_text(item, False) for item in items]
        if len("".join(with_elements)) <= MAX_VALUES_LENGTH:
            return ";  ".join(with_elements) or "no items"
    text = ", ".join(texts)
    if len(text) > MAX_VALUES_LENGTH:
        return f"{len(items)} items: {texts[0]}, …"
    if isinstance(items, list):
        return f"[{text}]"
    return f"a tuple of 1 item: {text}" if len(items) == 1 else f"({text})"


def _elements_text(tensor: Tensor) -> str:
    """Return the tensor's elements, or "" if there are none, or too many to show."""
    if not 0 < tensor.numel() <= MAX_VALUES_LENGTH // 2:
        return ""
    text = format_values(tensor)
    return text if len(text) <= MAX_VALUES_LENGTH else ""


def steps_text(rows: Sequence[StepRow]) -> str:
    """Return the rows as plain text, in two columns."""
    columns = list(_text_columns(rows, indent=""))
    widths = [len(code) for code, _ in columns if len(code) <= MAX_CODE_WIDTH]
    width = max(widths, default=0)
    lines = []
    for code, value in columns:
        if len(code) > width and value:
            lines.append(code)
            code = ""
        lines.append(f"{code.ljust(width)}   {value}".rstrip())
    return "\n".join(lines)


def _text_columns(rows: Sequence[StepRow], indent: str) -> Iterator[tuple[str, str]]:
    for row in rows:
        if row.helper:
            yield f"     {indent}in your helper {row.helper}:", ""
        note = f"<- {row.note}" if row.note else ""
        yield f"{row.number:>3}  {indent}{row.code}", f"{row.value}   {note}".strip()
        yield from _text_columns(row.parts, indent + "  ")
