"""Measure on the CPU or an accelerator."""

import logging

# Importing torch's Timer looks for a CUDA compiler, and warns if there is one but no GPU. Nothing
# is compiled here, and the warning would open every lesson in red.
logging.getLogger("torch.utils.cpp_extension").addFilter(
    lambda record: "No CUDA runtime is found" not in record.getMessage()
)
