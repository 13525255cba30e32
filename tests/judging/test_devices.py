"""What is legal on CUDA inputs. The `cuda` test holds the same table against a real GPU."""

from functools import cache

import pytest
import torch

from checks import verify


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


@pytest.mark.parametrize("name", LEGAL)
def test_legal(name):
    verdict = verify("last_column", LEGAL[name])
    assert verdict.passed, verdict.message


@pytest.mark.parametrize("name", ILLEGAL)
def test_illegal(name):
    assert verify("last_column", ILLEGAL[name]).broken == ("device",)


@pytest.mark.cuda
@pytest.mark.parametrize("name", LEGAL | ILLEGAL)
def test_a_real_gpu_agrees(name):
    try:
        works = (LEGAL | ILLEGAL)[name](torch.rand(3, 4, device="cuda")).is_cuda
    except RuntimeError:
        works = False
    assert works == (name in LEGAL)
