"""Checks on every model, and the metrics of the Pan-Experiment paper's section 5."""
