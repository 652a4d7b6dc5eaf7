"""Numeric predictions for protein changes."""
