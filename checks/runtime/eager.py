"""Run compiled functions as plain Python, so that their calls can be seen."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any

import torch

from checks.runtime.torch_private import compiler_is_loaded


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextmanager
def eagerly() -> Iterator[None]:
    """Importing torch's compiler takes seconds, so it is left until the code itself asks for it."""
    compile, waiting = torch.compile, True

    @wraps(compile)
    def compile_later(*args: Any, **kwargs: Any) -> Any:
        nonlocal waiting
        if waiting:
            waiting = False
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        return compile(*args, **kwargs)

    with ExitStack() as stack:
        if compiler_is_loaded():
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        else:
            stack.enter_context(replaced(torch, "compile", compile_later))
        try:
            yield
        finally:
            waiting = False
