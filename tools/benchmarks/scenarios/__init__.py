"""Times what a table of steady latencies leaves out: `make bench-scenarios`.

A scenario adds its measurements to the results, and returns its table.
"""
