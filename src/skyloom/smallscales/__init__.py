"""Stochastic small scales, after the Pan-Experiment Galactic Science Group (2025), section 3."""
