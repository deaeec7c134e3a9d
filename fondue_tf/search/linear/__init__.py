"""Counts a table's factors by factor analysis, where no network is needed. It uses no Keras."""
