"""Annotation of VCF and BCF input: the pipeline, its stages, shards and run summaries."""
