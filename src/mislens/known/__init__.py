"""Variants reported as pathogenic, previous gene symbols and rsIDs. None affects a score."""
