"""One folder a lesson, with its exercises, timings and widgets."""
