"""Construction of a reference from gene models, alignments and language model profiles."""
