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
    """Your result is the gradient from only the first sequence. All the sequences read the same
    table, so all of them add to its gradient."""
    return embedding_backward(grad[:1], ids[:1], num_rows)


def keeps_the_batch(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """Your result has a separate gradient for each sequence. All the sequences read the same table,
    so its gradient is their sum."""
    gradients = [embedding_backward(grad[b, None], ids[b, None], num_rows) for b in range(len(ids))]
    return torch.stack(gradients)


def counts_the_uses(grad: Tensor, ids: Tensor, num_rows: int) -> Tensor:
    """Your result counts how often each row of the table was read. That count equals the gradient
    only if `grad` is all ones."""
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
    """The gradients of all the images are added to the first image. If the batch dimension is
    merged with the pixels, each image needs its own range of flat indices."""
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
    """Your function seems to take the logarithm of every element, and then multiply by the mask.
    The logarithm of zero is -inf, and the logarithm of a negative number is NaN. Multiplying either
    one by zero gives NaN."""
    return x.log() * mask


@wraps(multiplies_by_the_mask)
def multiplies_a_size_by_the_mask(x: Tensor, mask: Tensor) -> Tensor:
    return x.abs().log() * mask


def takes_the_log_of_zero(x: Tensor, mask: Tensor) -> Tensor:
    """Your result is -inf wherever the mask is False, and -inf is the logarithm of zero. Which
    number has a logarithm of 0?"""
    return masked_log(x, mask).masked_fill(~mask, -torch.inf)


def masks_by_sign(x: Tensor, mask: Tensor) -> Tensor:
    """Your function takes the logarithm of every positive element. The mask can also be False for a
    positive element."""
    return masked_log(x, x > 0)


def drops_masked_entries(x: Tensor, mask: Tensor) -> Tensor:
    """Your result has only the elements where the mask is True, in one dimension. Indexing with a
    boolean mask gives such a tensor, but the result should have the shape of `x`."""
    return x[mask].log()


def _epsilon_mistake(floor: float, added: float) -> Function:
    """Return a mistake that clamps `x` to at least `floor`, and then adds `added` to it."""

    def guards_with_an_epsilon(x: Tensor, mask: Tensor) -> Tensor:
        """Your function seems to avoid log(0) with a small constant. That gives a wrong logarithm
        for a very small element of `x`. No constant is needed, because the mask says which elements
        to leave out."""
        return masked_log(x.clamp(min=floor) + added, mask)

    return guards_with_an_epsilon


#: The small constants that the mistake above is tried with.
EPSILONS = (1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-12, 1e-20)


@exercise(
    inputs=positive_where_kept,
    examples=log_examples,
    compare="arithmetic",
    situations={
        "the mask is True for a very small element": lambda x, mask: bool(
            (x[mask] < max(EPSILONS)).any()
        ),
        "the mask is False for an element that is 0 or negative": lambda x, mask: bool(
            (x[~mask] <= 0).any()
        ),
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
