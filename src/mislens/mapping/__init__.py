"""Mapping substituted bases to protein changes."""
