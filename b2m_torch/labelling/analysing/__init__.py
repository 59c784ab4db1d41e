"""A project's themes, shares, drift and report: what `analysis/` needs, taken from a snapshot."""
