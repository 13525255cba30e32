"""Code made of steps, which can be spelt as it is written or as somebody might misread it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any, NoReturn

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Step:
    """One operation. In its code, `$` stands for the tensor that it works on."""

    code: str
    #: For each belief in `beliefs.py`, the code that does what its holder expects of this step.
    misread: Mapping[str, str]
    writes: bool = False
    #: Takes the place of `code` whenever any step of the program is misread.
    stand_in: str = ""
    #: The code that a message names, if that is not the step itself.
    about: str = ""


def read(code: str, **misread: str | bool) -> Step:
    """An expression. A misreading that is False does not apply to these numbers."""
    return Step(code, {name: each for name, each in misread.items() if isinstance(each, str)})


def write(code: str, **misread: str | bool) -> Step:
    """A statement."""
    return Step(code, read(code, **misread).misread, writes=True)


#: Each step works on what the one before it gave.
Line = list[Step]


def spelt(lines: Sequence[Line], beliefs: Mapping[Step, str] | None = None) -> str:
    texts = []
    for line in lines:
        text = ""
        for step in line:
            code = step.code
            if beliefs:
                code = step.misread[beliefs[step]] if step in beliefs else step.stand_in or code
                text = f"({text})"
            text = code.replace("$", text)
        texts.append(text)
    return "\n".join(texts)


@lru_cache(maxsize=4096)
def _compiled(code: str, mode: str) -> CodeType:
    return compile(code, "<question>", mode)


def run(code: str, tensors: Mapping[str, Tensor]) -> tuple[Any, dict[str, Any]]:
    """The last line's value or what was raised, on copies, and the names as they end up."""
    scope = {"torch": torch, "original": tensors["x"], **IMAGINED}
    scope |= {name: tensor.clone() for name, tensor in tensors.items()}
    statements, _, last = code.rpartition("\n")
    try:
        exec(_compiled(statements, "exec"), scope)
        return eval(_compiled(last, "eval"), scope), scope
    except (RuntimeError, IndexError, ValueError) as error:
        return error.with_traceback(None), scope


def refused() -> NoReturn:
    raise RuntimeError("refused")


def carried(target: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """`target` if it shared memory with a tensor that has changed. A value names its element."""
    result = target.clone()
    for old, new in zip(before.flatten().tolist(), after.flatten().tolist()):
        if old != new:
            result[target == old] = new
    return result


def fitted(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """Cut or padded with zeros, at the far end of each dimension."""
    ends = [each for new, old in zip(shape[::-1], tensor.shape[::-1]) for each in (0, new - old)]
    return torch.nn.functional.pad(tensor, ends)


def one_by_one(target: Tensor, dim: int, index: Tensor, source: Tensor, keep: str) -> Tensor:
    """`index_add` as it is misread: only the "first" or "last" of repeats, or "no" old value."""
    result = target.index_fill(dim, index, 0) if keep == "no" else target
    places = index.tolist()
    for at, place in enumerate(places):
        rivals = {"first": places[:at], "last": places[at + 1 :], "no": []}[keep]
        if place not in rivals:
            result = result.index_add(dim, index[at : at + 1], source.narrow(dim, at, 1))
    return result


def first_reads(result: Tensor, index: Tensor, dim: int) -> Tensor:
    """`result`, with no gradient through a place in `index` that repeats an earlier one."""
    places = index.tolist()
    parts = enumerate(result.unbind(dim))
    return torch.stack([p.detach() if places[n] in places[:n] else p for n, p in parts], dim)


#: What torch would need in order to behave as it is misread. No question shows these.
_IMAGINED: list[Callable[..., Any]] = [refused, carried, fitted, one_by_one, first_reads]
IMAGINED = {each.__name__: each for each in _IMAGINED}
