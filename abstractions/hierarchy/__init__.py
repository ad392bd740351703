"""Hierarchical Bayesian fits."""
