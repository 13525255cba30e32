"""The name by which lesson 07 imports its model of a GPU."""

from checks.runtime.model_gpu import ModelGpu

__all__ = ["ModelGpu"]
