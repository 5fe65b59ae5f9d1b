"""Finds the rules on a table's own columns, and compiles each into its column's producer."""
