"""Measure on the CPU or an accelerator."""
