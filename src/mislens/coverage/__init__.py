"""The share of each gene's missense SNVs that get a score, a class and a level."""
