"""Variants as people write them: parsing, resolving and predicting them."""
