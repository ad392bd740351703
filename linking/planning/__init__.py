"""Planning an experiment: the subjects and trials that it needs, and the signals that it can tell apart."""
