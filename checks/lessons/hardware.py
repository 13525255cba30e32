"""Questions that the lessons' cells ask about this machine."""

from checks.runtime.gpu import CPU, find_gpu_problem, pick_cuda_device
from checks.timing.device import device_name, pick_device


def cuda_works() -> bool:
    """Return whether CUDA can run a kernel. If there is a GPU but it fails, print the reason."""
    device = pick_cuda_device()
    if device is None:
        return False
    problem = find_gpu_problem(device)
    if problem:
        print(problem)
    return not problem


def timing_device() -> str:
    """Name the device that the timing cells will use, and say why if a GPU cannot be used."""
    device = pick_device()
    problem = find_gpu_problem(device)
    return f"{device_name(CPU)}. {problem}" if problem else device_name(device)
