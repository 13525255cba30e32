"""Differentiable versions of kernels that have no gradient for some of their arguments.

Each computes the first output of its kernel. The parameters are named as in the kernel's schema.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

#: torch's codes for a loss's `reduction`. The remaining code stands for "sum".
_REDUCTION_NONE = 0
_REDUCTION_MEAN = 1


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float,
    is_causal: bool,
    attn_mask: Tensor | None,
    scale: float | None,
) -> Tensor:
    with sdpa_kernel(SDPBackend.MATH):
        return F.scaled_dot_product_attention(
            query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=True
        )


def _batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    channels_last = input.movedim(1, -1)
    if training or running_mean is None or running_var is None:
        variance, mean = torch.var_mean(channels_last.flatten(0, -2), 0, correction=0)
    else:
        variance, mean = running_var, running_mean
    result = (channels_last - mean) / (variance + eps).sqrt()
    if weight is not None:
        result = result * weight
    if bias is not None:
        result = result + bias
    return result.movedim(-1, 1)


def _nll_loss(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int
) -> Tensor:
    is_counted = target != ignore_index
    labels = (target * is_counted).long()
    class_dim = min(self.ndim - 1, 1)
    label_weights = is_counted if weight is None else is_counted * weight[labels]
    log_probabilities = self.gather(class_dim, labels.unsqueeze(class_dim)).squeeze(class_dim)
    losses = -log_probabilities * label_weights
    if reduction == _REDUCTION_NONE:
        return losses
    if reduction == _REDUCTION_MEAN:
        return losses.sum() / label_weights.sum()
    return losses.sum()


DIFFERENTIABLE_SUBSTITUTES: dict[str, Callable[..., Tensor]] = {
    "_scaled_dot_product_flash_attention_for_cpu": _attention,
    "native_batch_norm": _batch_norm,
    "nll_loss_forward": _nll_loss,
    "nll_loss2d_forward": _nll_loss,
}
