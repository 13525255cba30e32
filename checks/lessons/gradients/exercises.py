"""The exercises of lesson 06."""

from functools import wraps

import torch
from torch import Tensor

from checks.judging.draw import Draw
from checks.judging.exercise import Function
from checks.lessons.declaring import exercise
from checks.runner.protocol import Arguments

#: Functions that would compute the gradient for the learner, and so are banned. If an answer calls
#: several, the message names the one that comes first here.
AUTOGRAD_FUNCTIONS = (
    "vjp",
    "jvp",
    "jacobian",
    "jacrev",
    "jacfwd",
    "backward",
    "grad",
    "_engine_run_backward",
    "embedding_backward",
    "embedding_dense_backward",
    "embedding_sparse_backward",
    "gather_backward",
    "index_select_backward",
    "value_selecting_reduction_backward",
)


def embedding_examples() -> list[Arguments]:
    grad = torch.arange(1.0, 5).reshape(2, 2, 1)
    return [
        (grad[:1].clone(), torch.tensor([[1, 1]]), 2),
        (grad, torch.tensor([[0, 2], [1, 0]]), 4),
    ]


def uses_one_sequence(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """Only the first sequence was counted. The whole batch reads one table, so every sequence
    adds to its gradient."""
    return embedding_backward(grad[:1], ids[:1], num_rows)


def keeps_the_batch(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """You made one gradient for each sequence. There is only one table, so they are added up."""
    gradients = [embedding_backward(grad[b, None], ids[b, None], num_rows) for b in range(len(ids))]
    return torch.stack(gradients)


def counts_the_uses(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """You counted how often each row was read. That is its gradient only if `grad` is all ones."""
    return embedding_backward(torch.ones_like(grad), ids, num_rows)


@exercise(
    inputs={"grad": "B T D", "ids": "B T in V", "num_rows": "= V"},
    examples=embedding_examples,
    compare="arithmetic",
    banned=AUTOGRAD_FUNCTIONS,
    mistakes=[uses_one_sequence, keeps_the_batch, counts_the_uses],
    hints=[
        "Which row of the table did `result[b, t]` come from? To which row must `grad[b, t]` be "
        "added?",
        "All the sequences use the same table. So flatten `ids` to `B * T` indices, and flatten "
        "`grad` to one row for each index.",
        "Start from `grad.new_zeros(num_rows, D)`, and use `index_add` along dimension 0.",
    ],
)
def embedding_backward(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """Add each step's gradient to the row of the table that the step read."""
    result = grad.new_zeros(num_rows, grad.shape[2])
    for b, sequence in enumerate(ids.tolist()):
        for t, row in enumerate(sequence):
            result[row] += grad[b, t]
    return result


def pixel_examples() -> list[Arguments]:
    grad = torch.arange(1.0, 5)
    return [
        (grad[:2].reshape(1, 1, 2), torch.tensor([[1, 1]]), 1, 2),
        (grad.reshape(1, 2, 2), torch.tensor([[1, 4]]), 2, 3),
    ]


def fills_the_first_image(grad: Tensor, flat: Tensor, height: int, width: int) -> Tensor:
    """Every image's gradient went into image 0. If you flatten the batch away, the positions of
    image `b` must move along by `b * height * width`."""
    result = gather_pixels_backward(grad, flat, height, width)
    return torch.cat([result.sum(0, keepdim=True), torch.zeros_like(result[1:])])


@exercise(
    inputs={"grad": "B C N", "flat": "B N in H*W", "height": "= H", "width": "= W"},
    examples=pixel_examples,
    compare="arithmetic",
    banned=AUTOGRAD_FUNCTIONS,
    situations={"the image is not square": lambda grad, flat, height, width: height != width},
    mistakes=[fills_the_first_image],
    hints=[
        "The forward pass is `flatten` and then `gather`. What is the backward of each operation, "
        "and which comes first?",
        "Create zeros of shape `(B, C, height * width)`. Use the same index as `gather` did: "
        "`flat`, expanded to the shape of `grad`.",
        "Use `scatter_add` along dimension 2, and then reshape to `(B, C, height, width)`.",
    ],
)
def gather_pixels_backward(grad: Tensor, flat: Tensor, height: int, width: int) -> Tensor:
    """Add each point's gradient to the pixel that the point read."""
    result = grad.new_zeros(*grad.shape[:2], height, width)
    for b, positions in enumerate(flat.tolist()):
        for n, position in enumerate(positions):
            result[b, :, position // width, position % width] += grad[b, :, n]
    return result


def positive_where_kept(draw: Draw) -> Arguments:
    """Draw `x` and a mask. `x` is positive where the mask is True, and has any sign elsewhere."""
    b, t = draw.sizes("B T")
    x = draw.data(b, t, signed=True)
    mask = draw.indices(b, t, stop=2) == 1
    positive = x.abs().masked_fill(x == 0, 1)
    x = torch.where(mask, positive, x)
    return draw.arrange(x.contiguous()), draw.arrange(mask.contiguous())


def log_examples() -> list[Arguments]:
    return [
        (torch.tensor([[2.0, 0.0]]), torch.tensor([[True, False]])),
        (torch.tensor([[-3.0, 1.0, 4.0]]), torch.tensor([[False, True, False]])),
        (torch.tensor([[1e-30, 0.0], [0.5, 3.0]]), torch.tensor([[True, False], [True, True]])),
        (torch.tensor([[0.0, -1.0], [5.0, 1.0]]), torch.zeros(2, 2, dtype=torch.bool)),
    ]


def multiplies_by_the_mask(x: Tensor, mask: Tensor) -> Tensor:
    """The log of 0 is -inf and the log of a negative number is NaN, and multiplying either by 0
    gives NaN. Keep those entries away from `log` altogether."""
    return x.log() * mask


@wraps(multiplies_by_the_mask)
def multiplies_a_size_by_the_mask(x: Tensor, mask: Tensor) -> Tensor:
    return x.abs().log() * mask


def takes_the_log_of_zero(x: Tensor, mask: Tensor) -> Tensor:
    """You replaced the masked entries by 0 before the log, and the log of 0 is -inf. Which number
    has a log of 0?"""
    return masked_log(x, mask).masked_fill(~mask, -torch.inf)


def masks_by_sign(x: Tensor, mask: Tensor) -> Tensor:
    """You kept every positive entry. `mask` may leave out positive entries too."""
    return masked_log(x, x > 0)


def drops_masked_entries(x: Tensor, mask: Tensor) -> Tensor:
    """Your result is a flat list of the kept entries. The result should keep the shape of `x`."""
    return x[mask].log()


def _epsilon_mistake(floor: float, added: float) -> Function:
    """Return a mistake that clamps `x` to at least `floor`, and then adds `added` to it."""

    def guards_with_an_epsilon(x: Tensor, mask: Tensor) -> Tensor:
        """A small constant, added or used as a floor, changes the log of a small value. The mask
        already says which entries are unsafe, so change only those."""
        return masked_log(x.clamp(min=floor) + added, mask)

    return guards_with_an_epsilon


#: The small constants that the mistake above is tried with.
EPSILONS = (1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-12, 1e-20)


@exercise(
    inputs=positive_where_kept,
    examples=log_examples,
    compare="arithmetic",
    situations={
        "a kept value is tiny": lambda x, mask: bool((x[mask] < max(EPSILONS)).any()),
        "a masked value is 0 or below": lambda x, mask: bool((x[~mask] <= 0).any()),
    },
    mistakes=[
        multiplies_by_the_mask,
        multiplies_a_size_by_the_mask,
        takes_the_log_of_zero,
        masks_by_sign,
        drops_masked_entries,
        *(_epsilon_mistake(floor=epsilon, added=0) for epsilon in EPSILONS),
        *(_epsilon_mistake(floor=0, added=epsilon) for epsilon in EPSILONS),
    ],
    hints=[
        "Which elements of `x` must never be passed to `log`?",
        "Where the mask is False, replace the element with a safe number before you call `log`.",
        "`log(1)` is 0. So if you fill with 1, using `masked_fill` or `where`, you need no second "
        "mask.",
    ],
)
def masked_log(x: Tensor, mask: Tensor) -> Tensor:
    """Take the log of the kept entries, and never look at the others."""
    result = torch.zeros_like(x)
    for b, t in mask.nonzero().tolist():
        result[b, t] = x[b, t].log()
    return result
