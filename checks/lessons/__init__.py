"""Each lesson has a folder here, which holds its exercises, timings and widgets."""
