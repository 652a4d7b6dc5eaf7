"""Read and write files other than VCF: text, tables and FASTA."""
