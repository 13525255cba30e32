"""Choose the colours of a result's cells. Their sources then take the same."""

from collections import Counter

import torch

from checks.runtime.tensors import matching
from checks.tracing.origins import Origin
from checks.tracing.trace import Trace

Colours = list[int | None]
#: The origins of the cells that are drawn, by position.
Drawn = dict[tuple[int, ...], Origin]


def result_colours(traced: Trace, drawn: Drawn) -> Colours:
    """By the index entry that chose each cell, else by the tensor or the row that it came from."""
    return _by_index(traced, drawn) or (
        _by_change(traced, drawn) if traced.written else _by_source(traced, drawn)
    )


def _by_index(traced: Trace, drawn: Drawn) -> Colours:
    indices = {name for at in drawn for name, _ in drawn[at].choosers}
    # An entry whose write was lost still belongs with the others that aimed at its cell.
    choosers = [
        drawn[at].choosers
        | {each for lost in drawn[at].lost for each in lost if each[0] in indices}
        for at in drawn
    ]
    counts = Counter(name for name, _ in sorted(frozenset().union(*choosers)))
    if not counts:
        return []
    [(lead, _)] = counts.most_common(1)
    is_data = any(name == lead for at in drawn for name, _ in drawn[at].weights)
    if is_data or traced.inputs[lead].dtype in (torch.bool, torch.uint8):
        return [0 if entries else None for entries in choosers]
    picks = [min((at for name, at in each if name == lead), default=None) for each in choosers]
    # The last dimension along which the entries differ is the one that counts the picks.
    along = zip(*(pick for pick in picks if pick is not None))
    varying = [dim for dim, places in enumerate(along) if len(set(places)) > 1]
    keys = [None if pick is None else pick[varying[-1]] if varying else 0 for pick in picks]
    ranks = {key: rank for rank, key in enumerate(sorted({k for k in keys if k is not None}))}
    return [None if key is None else ranks[key] for key in keys]


def _by_change(traced: Trace, drawn: Drawn) -> Colours:
    before = traced.inputs[str(traced.written)]
    return [
        None
        if drawn[at].weights == {(traced.written, at): 1}
        and matching(before[at], traced.result[at])
        else 1
        for at in drawn
    ]


def _by_source(traced: Trace, drawn: Drawn) -> Colours:
    names, colours = list(traced.inputs), Colours()
    for at in drawn:
        tensors = [names.index(name) for name, _ in drawn[at].weights]
        row = at[0] if len(at) > 1 else 0
        colours.append(None if not tensors else max(tensors) if len(names) > 1 else row)
    return colours
