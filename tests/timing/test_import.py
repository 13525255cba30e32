"""Most learners on Linux have a CUDA build of torch, and many of them no GPU."""

import os
import subprocess
import sys

CUDA_BUILD_WITHOUT_A_GPU = """
import torch
torch.cuda._is_compiled, torch.version.cuda = lambda: True, "13.0"
torch.cuda.is_available = lambda: False
from checks import benchmark
from torch.utils import cpp_extension
print(cpp_extension.CUDA_HOME)
"""


def test_importing_benchmark_is_silent_beside_an_unused_cuda_toolkit(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", CUDA_BUILD_WITHOUT_A_GPU],
        env=os.environ | {"CUDA_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.stdout.strip(), done.stderr) == (str(tmp_path), "")
