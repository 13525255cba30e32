"""Your own exercises. Each is a plain loop, and its docstring is the text that students get."""

from checks import exercise


@exercise(inputs={"logits": "B V", "labels": "B in V"})
def true_logit(logits, labels):
    """Return `(B,)`: the logit that each row gives to its own label."""
    result = logits.new_zeros(len(labels))
    for b in range(len(labels)):
        result[b] = logits[b, labels[b]]
    return result


@exercise(
    inputs={"hidden": "B T D", "lengths": "B in 1..T"},
    hints=[
        "Which comparison is True exactly at the padded steps?",
        "Compare `torch.arange(T)` with a column of lengths, and give that mask a last dimension.",
    ],
)
def zero_padding(hidden, lengths):
    """Return a copy of `hidden` in which row `b` is 0 from step `lengths[b]` on."""
    result = hidden.clone()
    for b in range(len(lengths)):
        result[b, lengths[b] :] = 0
    return result
