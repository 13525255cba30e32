"""What is valid on CUDA, and what synchronizes. Tests compare the checker and a GPU with these.

The comments name the function in torch's C++ source that decides each group of lines.
"""

from functools import cache

import numpy as np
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


def one(x):
    return x.new_ones((), dtype=torch.long)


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
    "a 0-D CPU tensor in maximum": lambda x: x[:, -1] + torch.maximum(one(x) - 2, torch.tensor(0)),
    "a CUDA tensor as a size": lambda x: x[:, -1] + torch.zeros(1).repeat(one(x)).to(x),
    "vmap": lambda x: torch.vmap(lambda row: row[-1])(x),
}
ILLEGAL = {
    "arithmetic": lambda x: x[:, -1] + torch.zeros(len(x)),
    "an old constructor": lambda x: x[:, -1] + torch.FloatTensor([0.0]),
    "a CPU index to gather": lambda x: x.gather(1, torch.full((len(x), 1), x.shape[1] - 1))[:, 0],
    "a CPU index to index_select": lambda x: x[:, -1].index_select(0, rows(x)),
    "a CUDA index on the CPU": lambda x: x.cpu()[rows(x).to(x.device), -1].to(x.device),
    "a CPU value through an index": lambda x: written(x, x[:, -1].cpu(), rows(x)),
    "a 0-D CPU tensor in clamp": lambda x: x[:, -1] + (one(x) - 2).clamp(min=torch.tensor(0)),
    "a result left behind": lambda x: x[:, -1].cpu(),
    "only the dtype followed": lambda x: torch.zeros(len(x), dtype=x.dtype).copy_(x[:, -1]),
}


def names_for_lines(x, mask):
    """The variables of the lines below. `x` is a float matrix, and `mask` has its shape."""
    x = x.detach()
    return {
        "torch": torch,
        "F": torch.nn.functional,
        "np": np,
        "x": x,
        "y": x.clone(),
        "row": x[0].clone(),
        "mask": mask,
        "ids": mask.new_zeros(1, dtype=torch.long),
        "n": mask.new_ones((), dtype=torch.long),
        "zero": x.new_zeros(()),
        "cpu_ids": torch.zeros(1, dtype=torch.long),
        "cpu_mask": torch.ones(x.shape, dtype=torch.bool),
        "cpu_zero": torch.zeros((), dtype=x.dtype),
    }


WAITING = [
    # The shape of the result depends on the values.
    *("x[mask]", "x[:, mask[0]]", "y[mask] += 1", "x.masked_select(mask)"),
    *("mask.nonzero()", "mask.argwhere()", "torch.where(mask)", "mask.unique()"),
    *("mask.sum(1).bincount()", "y.repeat_interleave(mask.sum(1), 0)", "F.one_hot(mask.long())"),
    # `canDispatchToMaskedFill` needs one mask, and a value of one element on the CPU.
    *("y[mask] = x.sum()", "y[ids, mask[0]] = 0", "y.index_put_((mask,), cpu_zero, True)"),
    # Python needs the values.
    *("mask.any() or 0", "int(mask.sum())", "max(mask.sum(), 1)", "y.sum().item()"),
    *("y[0, :1].tolist()", "range(mask.sum())", "torch.equal(x, y)", "0 in x"),
    *("torch.tensor([zero, zero])", "x.new_tensor([zero])"),
    # `copy_kernel_cuda` waits for a copy in either direction.
    *("y.cpu()", "y.to('cpu')", "y.type(torch.FloatTensor)", "torch.as_tensor(y, device='cpu')"),
    *("torch.zeros(x.shape).copy_(x)", "torch.zeros(x.shape)[:] = x", "y.copy_(cpu_zero)"),
    *("torch.tensor(0.0, device=x.device)", "x.new_tensor([1])", "torch.ones(2).to(x.device)"),
    *("torch.ones(2).type_as(x)", "torch.ones(2).type(x.type())"),
    # `where_self_out` copies each 0-D CPU tensor.
    *("torch.where(mask, x, torch.tensor(0.0))", "torch.where(mask, cpu_zero, 1)"),
    *("x.where(mask, other=cpu_zero)", "torch.where(torch.tensor(True), x, y)"),
    # `copy_to` copies a number into a 0-D destination, and a CPU tensor into a slice.
    *("row[0] = 0", "y[0, 0] = 0", "y[0][0] = 0", "row[0] = cpu_zero", "zero[...] = 1"),
    "y[0] = torch.zeros(len(row))",
    # `_index_put_impl_` copies the value.
    *("y[ids] = 0", "y[:, ids] = 0", "y[ids] = cpu_zero", "y[ids] = cpu_zero[None]"),
    *("y[cpu_mask] = 0", "y.index_put((ids,), cpu_zero)", "y.index_put_([ids], values=cpu_zero)"),
    # `expandTensors` copies a CPU index, and `sequenceToVariable` a sequence.
    *("x[cpu_ids]", "x[ids, cpu_ids]", "y[cpu_ids] = zero", "x[[0, -1]]", "x[:, (0, -1)]"),
    *("x[range(1)]", "x[np.array([0])]", "x[[True] * len(x)]", "y[[0]] = zero"),
    # `masked_fill__cuda` and `index_fill_` call `item` on the value.
    *("x.masked_fill(mask, x.new_zeros(()))", "y.masked_fill_(mask, value=zero)"),
    "x.index_fill(0, ids, zero)",
    # `PythonArgs` calls `item` on a tensor that is passed for a number.
    *("torch.arange(n)", "torch.arange(n, device=x.device)", "x.new_zeros(n)", "x.topk(n)"),
    *("x.narrow(0, 0, n)", "x.narrow(0, n - 1, 1)", "torch.zeros(2, n)", "x.new_ones((n, 2))"),
    *("x.reshape(n, -1)", "x.repeat(n, 1)", "x[None].expand(n, -1, -1)", "x.split(n)"),
    *("x.roll(n, 0)", "x.sum(dim=n)", "x.topk(k=n[None])", "F.pad(x, (0, n))"),
    *("F.one_hot(ids, n)", "x.repeat_interleave(ids[:1] + 1, output_size=n * x.numel())"),
    *("torch.full_like(x, zero)", "x.new_full((2,), zero)", "x.add(y, alpha=zero)"),
    *("x.clamp(zero, 1)", "torch.linspace(zero, 1, 3, device=x.device)", "torch.ones(2).repeat(n)"),
    *("x[mask.sum() * 0]", "x[:, : mask.sum()]"),
]
NOT_WAITING = [
    *("y.repeat_interleave(2)", "y.topk(1)", "len(y) or y.shape", "torch.ones(1).item()"),
    *("x.new_zeros(())", "torch.arange(2, device=x.device)", "x.new_full((2,), 1.0)"),
    *("x.to(x.device)", "mask.to(x)", "x.type()", "torch.tensor(0.0)", "torch.as_tensor(data=x)"),
    *("F.one_hot(mask.long(), 2)", "F.one_hot(ids, torch.tensor(2))", "x.topk(torch.tensor(1))"),
    *("x[ids]", "x[(n - 1)[None]]", "x[torch.tensor(0)]", "x[cpu_mask]", "x[:, cpu_mask[0]]"),
    *("y[mask] = 0", "y[:, mask[0]] = 0", "y[0, mask[0]] = 0", "y[mask] = cpu_zero"),
    *("y[mask] = cpu_zero[None]", "y.index_put_((mask,), cpu_zero)", "y[cpu_mask] = zero"),
    *("y[0] = 0", "y[0] = cpu_zero", "row[:1] = 0", "row[0] = zero", "row[0] += 1"),
    *("row[0].fill_(0)", "y[ids] = zero", "y[ids] += 1", "y.index_fill_(0, ids, 0)"),
    *("torch.where(mask, x, 0)", "torch.where(mask, x, zero)", "torch.where(n > 0, x, y)"),
    *("x.masked_fill(mask, 0)", "x.masked_fill(mask, cpu_zero)", "x.masked_fill(n > 0, 0)"),
    *("x.index_fill(0, ids, cpu_zero)", "y.fill_(zero)", "y.fill_(cpu_zero)", "x * n", "x / n"),
    *("x * cpu_zero", "torch.maximum(x, cpu_zero)", "x.clamp(min=zero)", "x.clamp(cpu_zero, 1)"),
    *("n.clamp(min=1)", "torch.stack([zero, zero])", "x.index_select(0, n - 1)"),
    *("torch.arange(len(x), device=x.device) < n", "torch.as_tensor(zero)", "F.one_hot(n, 2)"),
]
#: CUDA raises an error for these. Most have the default device check in `native_functions.yaml`.
RAISING = [
    *("x.clamp(min=cpu_zero)", "x.clamp(cpu_zero, cpu_zero)", "torch.clamp(x, max=cpu_zero)"),
    *("x.clamp_min(cpu_zero)", "x.clamp_max(cpu_zero)", "x.clip(cpu_zero)", "y.clamp_(cpu_zero)"),
    *("row.gather(0, cpu_ids[0])", "zero.index_add(0, ids, cpu_zero)", "x.take(cpu_ids[0])"),
    *("row.scatter_(0, ids, cpu_zero)", "x.masked_fill(torch.tensor(True), 0)"),
    *("torch.logaddexp(x, cpu_zero)", "torch.isin(x, cpu_zero)", "x.tensor_split(n)"),
    "x.repeat_interleave(torch.tensor(1), output_size=x.numel())",
    "row.index_put((ids,), cpu_zero[None])",
]
#: These may synchronize or raise, but the source that was read does not settle it for torch 2.13.
#: The simulated GPU accepts them, and the test on a real GPU prints what each one does.
UNCONFIRMED = [
    *("y.index_put_((cpu_mask,), zero, True)", "y.index_put_((ids,), zero, True)", "x.mode(1)"),
    *("x.histc(2)", "torch.isin(x, x.repeat(64, 1))", "torch.multinomial(x.abs() + 1, 1)"),
    *("torch.normal(x, x.abs())", "x.quantile(zero)", "torch.isclose(x, cpu_zero)"),
    *("torch.lerp(x, y, cpu_zero)", "torch.addcmul(x, y, cpu_zero)"),
    "torch.segment_reduce(row, 'sum', lengths=ids + len(row))",
]
