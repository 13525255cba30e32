"""Run functions from `torch.compile` as plain Python, so that their torch calls can be seen."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps

import torch

from checks.runtime.torch_private import compiler_is_loaded


@contextmanager
def patch_attribute(owner: object, name: str, value: object) -> Iterator[None]:
    """Set an attribute of `owner` inside the block, and restore it afterwards."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def force_eager() -> Iterator[None]:
    """Make compiled functions run in eager mode inside the block.

    Switching to eager mode imports torch's compiler, which takes seconds. If the compiler is not
    loaded yet, the switch is therefore put off until the code calls `torch.compile`.
    """
    original_compile: Callable[..., object] = torch.compile
    switch_is_pending = True

    @wraps(original_compile)
    def switch_and_compile(*args: object, **kwargs: object) -> object:
        nonlocal switch_is_pending
        if switch_is_pending:
            switch_is_pending = False
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        return original_compile(*args, **kwargs)

    with ExitStack() as stack:
        if compiler_is_loaded():
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        else:
            stack.enter_context(patch_attribute(torch, "compile", switch_and_compile))
        try:
            yield
        finally:
            # The code may keep a reference to our function, and call it after the block.
            switch_is_pending = False
