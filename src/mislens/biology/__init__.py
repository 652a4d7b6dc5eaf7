"""Constants and encodings for amino acids, nucleotides and the human chromosomes."""
