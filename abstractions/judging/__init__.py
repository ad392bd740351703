"""Judging fitted models: by prediction, simulation, generalization, recovery and reliability."""

from crosslevel.abstractions.judging.checks import CHECKS, DEFAULT, judge
from crosslevel.abstractions.judging.judgement import Judgement
from crosslevel.abstractions.judging.selection import model_frequencies
from crosslevel.abstractions.judging.statistics import intraclass

__all__ = ["CHECKS", "DEFAULT", "Judgement", "intraclass", "judge", "model_frequencies"]
