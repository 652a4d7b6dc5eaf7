"""Predictions as INFO text and table cells."""
