"""Explanations of one variant's score, and score maps of whole genes."""
