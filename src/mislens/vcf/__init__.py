"""Read and write VCF and BCF in batches of records, parsing only the fields that are needed."""
