"""The default generator: a chain of decision trees, one for each slot."""
