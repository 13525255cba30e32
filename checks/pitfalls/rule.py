"""What a rule is, and the list of them all."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from checks.pitfalls import rules
from checks.pitfalls.call import WRITES, Call
from checks.pitfalls.fixes import Fix

VIEWS = "01_indexing_views_and_copies"
STACK = "02_indexing_vs_stack"
GATHER = "03_gather_4d"
INDEX_ADD = "04_index_add_pitfalls"
SLICES = "05_slice_replacement"
GRADIENTS = "06_gradients_through_indexing"
LANGUAGE = "09_language_models"
LAST = 2


class Advice:
    """The cause; what to do, in words; and ways to do it in code, if any turn out to run.

    Advice that does not yet `stand` waits for a later call to bear it out.
    """

    def __init__(self, cause: str, remedy: str, *fixes: Fix | None, stands: bool = True) -> None:
        self.cause, self.remedy, self.fixes = cause, remedy, [fix for fix in fixes if fix]
        self.stands = stands
        #: Told of a change of mind, with 1 or -1.
        self.recount: Callable[[int], None] = lambda change: None

    def settle(self, stands: bool) -> None:
        """Bear it out, or take it back, in the light of a later call."""
        self.recount(stands - self.stands)
        self.stands = stands


#: The answer of a rule that rests on sizes or values that match, to a call in which they do not.
#: The same place in the code is then not reported, since a match there is chance.
CHANCE = Advice("", "")

#: A trap's rule is asked before the call. It may answer with a function to ask afterwards.
Answer = Advice | Callable[[], Advice | None] | None
Check = Callable[[Call], Answer]


@dataclass(frozen=True)
class Rule:
    check: Check
    #: The calls that it looks at, without a final `_`. Empty for all of them.
    ops: frozenset[str]
    #: The lesson that teaches it. Empty for the lesson of whichever call it fires on.
    lesson: str
    #: Code that it fires on. The reference page and the tests run this.
    example: str
    #: For a silent trap, similar code that is right.
    innocent: str
    #: Asked before every call, and not only after one that failed.
    silent: bool
    #: True for a rule about an index's values, which torch reads only once the shapes and dtypes
    #: are in order. `LAST` for the rule that answers when no other does.
    late: int = False
    sees_libraries: bool = False

    @property
    def name(self) -> str:
        return self.check.__name__

    @property
    def title(self) -> str:
        return (self.check.__doc__ or "").partition("\n")[0].rstrip(".")

    def lesson_for(self, op: str) -> str:
        if self.lesson:
            return self.lesson
        return (
            GATHER if op in ("gather", "take_along_dim", "index_select", "getitem") else INDEX_ADD
        )


_declared: list[Rule] = []


def rule(
    ops: str, lesson: str, example: str, innocent: str = "", late: int = False
) -> Callable[[Check], Check]:
    """Declare a rule: about an error, or with an `innocent` twin, about a silent trap.

    Of the rules about errors, only the first that answers is heard.
    """

    def declare(check: Check) -> Check:
        _declared.append(
            Rule(check, frozenset(ops.split()), lesson, example, innocent, bool(innocent), late)
        )
        return check

    return declare


def observer(ops: str, sees_libraries: bool = False) -> Callable[[Check], Check]:
    """Declare a function that only keeps a record, for a rule to read."""

    def declare(check: Check) -> Check:
        _declared.append(
            Rule(check, frozenset(ops.split()), "", "", "", True, False, sees_libraries)
        )
        return check

    return declare


@cache
def all_rules() -> tuple[Rule, ...]:
    modules = [import_module(f"{rules.__name__}.{name}").__name__ for name in rules.MODULES]
    return tuple(sorted(_declared, key=lambda each: modules.index(each.check.__module__)))


@cache
def rules_for(op: str, silent: bool, writes: bool, own: bool = True) -> tuple[Rule, ...]:
    """`own` is false for a library's call. What a library does on purpose is no trap."""
    fitting = (
        each
        for each in all_rules()
        if each.silent == silent
        and (own or each.sees_libraries)
        and (not each.ops or op in each.ops or (writes and WRITES in each.ops))
    )
    # A rule for one kind of call knows more than a rule for all of them.
    return tuple(sorted(fitting, key=lambda r: (r.late == LAST, op not in r.ops, r.late)))
