"""Scores for other annotators: tables of every SNV, and responses to the VEP plugin."""
