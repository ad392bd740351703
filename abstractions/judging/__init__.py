"""Judging fitted models."""
