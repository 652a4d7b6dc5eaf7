"""Alleles, genotypes, residue substitutions and flags."""
