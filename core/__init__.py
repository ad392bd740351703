"""What every layer shares: declared parameters, names, seeds, errors and the cache folder."""
