"""What the lessons' own cells ask about this machine."""

from checks.runtime.gpu import CPU, chosen_cuda, trouble_with
from checks.timing.device import device_name, pick_device


def cuda_works() -> bool:
    """Like `torch.cuda.is_available()`, but a GPU that cannot run gets a line and a False."""
    device = chosen_cuda()
    if trouble := device and trouble_with(device):
        print(trouble)
    return device is not None and not trouble


def timing_device() -> str:
    """The device that the timing cells will use."""
    device = pick_device()
    trouble = trouble_with(device)
    return f"{device_name(CPU)}. {trouble}" if trouble else device_name(device)
