"""Measurements of the course's own speed, for `make bench`."""
