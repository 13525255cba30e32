"""What `explain` adds to an `index_add` in which there is nothing to report."""

import torch
from torch import Tensor

from checks import benchmark, explain
from checks.timing.timings import duration


def inputs(values: int) -> tuple[Tensor, Tensor, Tensor]:
    return torch.zeros(values // 10), torch.randint(values // 10, (values,)), torch.rand(values)


def explained(code: str, x: Tensor, ids: Tensor, source: Tensor) -> None:
    explanation = explain(code, x=x, ids=ids, source=source)
    if explanation.error or explanation.findings:
        raise RuntimeError(f"There was something to report: {explanation}")


def main() -> None:
    candidates = {
        "index_add": lambda x, ids, source: x.index_add(0, ids, source),
        "explained": lambda *given: explained("x.index_add(0, ids, source)", *given),
        "explained, in place": lambda *given: explained("x.index_add_(0, ids, source)", *given),
    }
    timings = benchmark(candidates, inputs, [1_000_000, 10_000_000], False, lambda *_: 0)
    plain = {
        each.size: each.median for each in timings.measurements if each.candidate == "index_add"
    }
    for each in timings.measurements:
        cost = f"{duration(each.median)}, {each.median / plain[each.size]:.2f} times the plain call"
        print(f"{each.size:,} values, {each.candidate}: {cost}, {each.costs()}")
    print("(target: under 3 times)")


if __name__ == "__main__":
    main()
