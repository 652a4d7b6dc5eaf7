"""Detecting and validating the genome assembly of an input."""
