"""Questions that the lessons' cells ask about this machine."""

from checks.runtime.gpu import CPU, chosen_cuda, trouble_with
from checks.timing.device import device_name, pick_device


def cuda_works() -> bool:
    """Return whether CUDA is available and can run a kernel. If a GPU cannot, print the reason."""
    device = chosen_cuda()
    if device is None:
        return False
    problem = trouble_with(device)
    if problem:
        print(problem)
    return not problem


def timing_device() -> str:
    """Name the device that the timing cells will use, and say why if a GPU cannot be used."""
    device = pick_device()
    problem = trouble_with(device)
    return f"{device_name(CPU)}. {problem}" if problem else device_name(device)
