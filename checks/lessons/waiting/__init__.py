"""Lesson 07: timing on CUDA."""

NOTEBOOK = "07_timing_on_cuda"
