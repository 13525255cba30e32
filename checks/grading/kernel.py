"""The IPython shell that runs a student's cells in a worker, as a notebook's kernel would."""

import os
import random
import shlex
import sys
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

import numpy
from IPython.core.interactiveshell import InteractiveShell

from checks.runtime.isolation import fixed_random_seeds

#: These magics only draw, measure, install or start a program. No answer depends on them.
IGNORED_MAGICS = "bash conda matplotlib pip script sh timeit uv".split()
#: Every file starts with this seed in torch, NumPy and `random`.
NOTEBOOK_SEED = 0


class _QuietShell(InteractiveShell):
    """A shell that formats no error, and starts no program for a line that begins with `!`."""

    def showtraceback(self, *args: object, **kwargs: object) -> None:
        pass

    def showsyntaxerror(self, *args: object, **kwargs: object) -> None:
        pass

    def system(self, cmd: str) -> None:
        # Later cells often write into such a folder.
        if cmd.startswith("mkdir "):
            for name in shlex.split(cmd)[1:]:
                if not name.startswith("-"):
                    os.makedirs(name, exist_ok=True)

    def getoutput(self, cmd: str, split: bool = True, depth: int = 0) -> NoReturn:
        raise OSError("The grader does not run shell commands.")

    def enable_gui(self, gui: str | None = None) -> None:
        pass


class Kernel:
    """Creating one is slow, so the fork server does it once, for all its workers."""

    def __init__(self) -> None:
        from traitlets.config import Config  # It comes with IPython.

        config = Config()
        config.HistoryManager.enabled = False
        # Nobody sees the output, so no time is spent on formatting values and tracebacks.
        config.DisplayFormatter.active_types = []
        config.InteractiveShell.xmode = "Minimal"
        # IPython makes a profile folder. The instructor's own must be neither read nor changed.
        with TemporaryDirectory() as folder:
            self._shell = _QuietShell.instance(config=config, ipython_dir=folder)
        for name in IGNORED_MAGICS:
            self._shell.register_magic_function(lambda line, cell=None: None, "line_cell", name)
        self._shell.register_magic_function(self._run_magic_body, "cell", "explain")
        self._shell.run_line_magic("load_ext", "storemagic")
        self._shell.db = {}
        self._seeded_state = ExitStack()
        # IPython loads much of itself at its first error. Each worker would repeat that.
        self.run("raise AssertionError", 1)
        #: Only the modules from this position on can be a student's own.
        self._first_new_module = len(sys.modules)

    def _run_magic_body(self, line: str, cell: str) -> None:
        self._shell.run_cell(cell).raise_error()

    @property
    def namespace(self) -> dict[str, Any]:
        return self._shell.user_ns

    def restart(self, folder: str, script_name: str) -> None:
        """Forget the last file's variables, modules and settings, and seed the random numbers."""
        shell = self._shell
        shell.init_create_namespaces()
        shell.init_sys_modules()
        assert shell.history_manager
        shell.history_manager.reset()
        shell.init_user_ns()
        shell.compile.reset_compiler_flags()
        for name in list(sys.modules)[self._first_new_module :]:
            if str(getattr(sys.modules[name], "__file__", "")).startswith(folder):
                del sys.modules[name]
        os.chdir(folder)
        sys.argv = [script_name]
        if script_name:
            self.namespace["__file__"] = os.path.join(folder, script_name)

        self._seeded_state.close()
        self._seeded_state.enter_context(fixed_random_seeds(NOTEBOOK_SEED))
        # `numpy.random.default_rng()` gets its seed from this function, if it is given none.
        vars(numpy.random.bit_generator)["randbits"] = random.Random(NOTEBOOK_SEED).getrandbits

    def run(self, code: str, number: int) -> BaseException | None:
        """Run the cell `In [number]`, and return the error that ended it, if there was one."""
        self._shell.execution_count = number
        result = self._shell.run_cell(code, store_history=True)
        return result.error_before_exec or result.error_in_exec
