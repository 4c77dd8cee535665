"""Times what a table of steady latencies leaves out: `make bench-scenarios`."""


class ScenarioError(Exception):
    """A scenario cannot be measured, or an engine's outputs are wrong."""


class ScenarioSkipped(Exception):
    """A scenario needs something that set-up does not supply."""
