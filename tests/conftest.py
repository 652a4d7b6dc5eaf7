import itertools
import os
import sysconfig

os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]

import pytest
from hypothesis import settings
from support import build_vcf, parse_records
from toy import Toy

from mislens.annotation.run import Options, annotate
from mislens.builder.pipeline import build_reference
from mislens.builder.sources import find_gene_files
from mislens.reference import Reference
from mislens.vcf import batch

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """Open the embedded reference."""
    return Reference()


@pytest.fixture(scope="session")
def toy(tmp_path_factory, reference):
    """Build a reference from the toy genome, and attach the `Options` arguments that select it."""
    toy = Toy(tmp_path_factory.mktemp("toy"))
    build_reference(find_gene_files(toy.directory), toy.directory / "reference", base=reference)
    toy.options = {"reference": toy.directory / "reference", "assembly": "GRCh38"}
    toy.options_with_fasta = {**toy.options, "fasta": toy.directory / "genome.fa"}
    return toy


@pytest.fixture(scope="session")
def annotate_bytes(tmp_path_factory):
    """Return a function that annotates the bytes of a file and returns the output bytes."""
    directory, run_numbers = tmp_path_factory.mktemp("runs"), itertools.count()

    def annotate_bytes(data, kind="v", threads=2, **options):
        input_path, output_path = directory / "in.vcf", directory / f"out{next(run_numbers)}"
        input_path.write_bytes(data)
        annotate(input_path, output_path, Options(**options), output_type=kind, threads=threads)
        output = output_path.read_bytes()
        output_path.unlink()
        return output

    return annotate_bytes


@pytest.fixture(scope="session")
def annotate_lines(annotate_bytes):
    """Return a function that annotates `build_vcf` records and returns the parsed output."""

    def annotate_lines(*lines, **options):
        vcf_options = {key: options.pop(key) for key in ("meta", "keys") if key in options}
        return parse_records(annotate_bytes(build_vcf(*lines, **vcf_options), **options))

    return annotate_lines


@pytest.fixture
def single_block_batches(monkeypatch):
    """Make the reader emit one batch per BGZF block."""
    monkeypatch.setattr(batch, "BATCH_BYTES", 1)
