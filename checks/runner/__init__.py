"""Call an answer and report what it did, as plain data. Nothing here knows what is right.

Start with `protocol.py`, which defines a runner, and `probes.py`, which lists what it can measure.
"""
