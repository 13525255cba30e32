"""Model-written answers for lesson 00, start here."""

import torch

from .entries import right, wrong


@right("last_column")
def last_column_by_brackets(x):
    return x[:, -1]


@right("last_column")
def last_column_by_index_select(x):
    return x.index_select(1, torch.tensor([x.shape[1] - 1], device=x.device)).squeeze(1)


@right("last_column")
def last_column_by_flat_step(x):
    columns = x.shape[1]
    return x.flatten()[columns - 1 :: columns]


@right("last_column")
def last_column_by_quarter_turn(x):
    return torch.rot90(x)[0]


@wrong("last_column", "takes the last row")
def last_column_last_row(x):
    return x[-1]


@wrong("last_column", "a slice keeps the column dimension")
def last_column_keeps_dimension(x):
    return x[:, -1:]


@wrong("last_column", "a bare squeeze also drops a single row")
def last_column_bare_squeeze(x):
    return x[:, -1:].squeeze()


@wrong("last_column", "len(x) counts rows, so only square inputs work")
def last_column_counts_rows(x):
    return x[:, len(x) - 1]


@wrong("last_column", "loops over the rows")
def last_column_loop(x):
    return torch.stack([row[-1] for row in x])


@wrong("last_column", "detach loses the gradient")
def last_column_detached(x):
    return x[:, -1].detach().clone()


@wrong("last_column", "the result is always float32")
def last_column_float32(x):
    return x[:, -1].float()


@wrong("last_column", "the result is made on the CPU")
def last_column_on_cpu(x):
    out = torch.empty(x.shape[0], dtype=x.dtype)
    out[:] = x[:, -1]
    return out


@wrong("last_column", "view needs a contiguous input")
def last_column_contiguous_only(x):
    columns = x.shape[1]
    return x.view(-1)[columns - 1 :: columns]
