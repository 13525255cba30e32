"""What is legal on CUDA, and what waits. The checker and a real GPU are both held to these."""

from functools import cache

import torch


def written(x, value, where):
    result = x.new_zeros(len(x))
    result[where] = value
    return result


def in_context(x):
    with torch.device(x.device):
        return x[:, -1] + torch.zeros(len(x), dtype=x.dtype)


def rows(x):
    return torch.arange(len(x))


@cache
def cached_zeros(count, device):
    return torch.zeros(count, device=device)


LEGAL = {
    "a cached tensor": lambda x: x[:, -1] + cached_zeros(len(x), x.device),
    "a CPU index in brackets": lambda x: x[rows(x), -1],
    "a 0-D CPU tensor as a number": lambda x: x[:, -1] * torch.tensor(1.0),
    "device=": lambda x: x[:, -1] + torch.zeros(len(x), device=x.device),
    "device.type": lambda x: x[:, -1] + torch.zeros(len(x), device=x.device.type),
    "is_cuda": lambda x: x[:, -1] + torch.zeros(1, device="cuda" if x.is_cuda else "cpu"),
    "to(tensor)": lambda x: x[:, -1] + torch.zeros(len(x)).to(x),
    "type_as": lambda x: x[:, -1] + torch.zeros(len(x)).type_as(x),
    "type(type())": lambda x: x[:, -1] + torch.zeros(len(x)).type(x.type()),
    "there and back": lambda x: x.cpu()[:, -1].to(x.device),
    "a CPU value into a slice": lambda x: written(x, x[:, -1].cpu(), slice(None)),
    "a device context": in_context,
    "vmap": lambda x: torch.vmap(lambda row: row[-1])(x),
}
ILLEGAL = {
    "arithmetic": lambda x: x[:, -1] + torch.zeros(len(x)),
    "an old constructor": lambda x: x[:, -1] + torch.FloatTensor([0.0]),
    "a CPU index to gather": lambda x: x.gather(1, torch.full((len(x), 1), x.shape[1] - 1))[:, 0],
    "a CPU index to index_select": lambda x: x[:, -1].index_select(0, rows(x)),
    "a CUDA index on the CPU": lambda x: x.cpu()[rows(x).to(x.device), -1].to(x.device),
    "a CPU value through an index": lambda x: written(x, x[:, -1].cpu(), rows(x)),
    "a result left behind": lambda x: x[:, -1].cpu(),
    "only the dtype followed": lambda x: torch.zeros(len(x), dtype=x.dtype).copy_(x[:, -1]),
}

#: Lines about a float matrix `x`, its copy `y` and a `mask`.
WAITING = [
    *("x[mask]", "x[:, mask[0]]", "y[mask] = x.sum()", "y[mask] += 1", "x.masked_select(mask)"),
    *("mask.nonzero()", "mask.argwhere()", "torch.where(mask)", "mask.unique()"),
    *("mask.sum(1).bincount()", "y.repeat_interleave(mask.sum(1), 0)", "torch.equal(x, y)"),
    *("mask.any() or 0", "int(mask.sum())", "max(mask.sum(), 1)", "y.sum().item()"),
    *("y[0, :1].tolist()", "y.cpu()", "y.to('cpu')", "range(mask.sum())"),
    *("torch.tensor(0.0, device=x.device)", "x.new_tensor([1])", "torch.ones(2).to(x.device)"),
    *("torch.ones(2).type_as(x)", "x[mask.sum() * 0]", "x[:, : mask.sum()]"),
    "torch.nn.functional.one_hot(mask.long())",
]
NOT_WAITING = [
    *("y[mask] = 0", "y.repeat_interleave(2)", "y.topk(1)", "len(y) or y.shape"),
    *("torch.ones(1).item()", "x.new_zeros(())", "torch.arange(2, device=x.device)"),
    *("x.to(x.device)", "mask.to(x)", "x[(mask.sum() * 0)[None]]", "torch.tensor(0.0)"),
    "torch.nn.functional.one_hot(mask.long(), 2)",
]
