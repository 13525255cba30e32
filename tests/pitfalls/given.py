"""The names that the tests' code may use."""

import numpy as np
import torch


def names():
    return {
        "x": torch.arange(12.0).reshape(3, 4),
        "cube": torch.arange(24.0).reshape(2, 3, 4),
        "image": torch.arange(48.0).reshape(1, 3, 4, 4),
        "ids": torch.tensor([2, 0, 2]),
        "order": torch.tensor([2, 0, 1]),
        "n": torch.arange(3),
        "byte": torch.arange(3, dtype=torch.uint8),
        "v": torch.tensor([1.0, 2.0, 4.0]),
        "u": torch.tensor([7.0, 3.0, 5.0]),
        "w": torch.ones(3, requires_grad=True),
        "array": np.ones((3, 4), dtype=np.float32),
        "small": np.array([2, 0, 1], dtype=np.uint8),
    }
