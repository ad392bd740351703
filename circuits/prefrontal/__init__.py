"""Prefrontal attractors."""
