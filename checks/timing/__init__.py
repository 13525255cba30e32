"""Run benchmarks on the CPU or on a GPU."""

import logging

# Importing torch's Timer looks for a CUDA compiler, and warns if there is one but no GPU. Nothing
# is compiled here, and the warning would appear in red at the top of every lesson.
logging.getLogger("torch.utils.cpp_extension").addFilter(
    lambda record: "No CUDA runtime is found" not in record.getMessage()
)
