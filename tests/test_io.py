"""Test text decompression, table headers, path validation, the worker pool and progress."""

import bz2
import gzip
import lzma
import os
import pty
import subprocess
import sys
import termios
from compression import zstd

import pytest
from support import compress_bgzf, run_mislens

from mislens.errors import InputError, OutputError
from mislens.io.paths import validate_paths
from mislens.io.tables import read_table
from mislens.io.text import read_lines
from mislens.parallel import WorkerPool
from mislens.vcf.regions import Region, read_regions

COMPRESSORS = {
    ".gz": gzip.compress,
    ".bgz": compress_bgzf,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": zstd.compress,
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_text_is_read(tmp_path, suffix):
    path = tmp_path / f"list{suffix}"
    path.write_bytes(COMPRESSORS[suffix](b"\xef\xbb\xbfone\r\ntwo\xff"))
    assert list(read_lines(path)) == ["one\n", "two\ufffd"]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_truncated_or_corrupt_compressed_text_is_rejected(tmp_path, suffix):
    path = tmp_path / f"list{suffix}"
    data = COMPRESSORS[suffix](b"".join(b"%d\n" % number for number in range(5000)))
    for invalid_data in (data[:200], data[:20] + b"\xff" * 99 + data[119:]):
        path.write_bytes(invalid_data)
        with pytest.raises(InputError, match=f"list{suffix}: .* is cut short or corrupt"):
            list(read_lines(path))


def test_score_reads_gzip_from_standard_input():
    result = run_mislens("score", "-", stdin=gzip.compress(b"BRAF:V600E\n"))
    assert b"scored 1 of 1 variants" in result.stderr


def test_table_rows_have_line_numbers_after_titles_and_multiline_cells(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text('A title, with a comma\n\nGene;Note\nTP53;"one\ntwo"\n;\nHBB\n')
    assert list(read_table(path, ["gene"])) == [
        (5, {"gene": "TP53", "note": "one\ntwo"}),
        (7, {"gene": "HBB", "note": ""}),
    ]
    with pytest.raises(InputError, match="no line names the columns gene label"):
        list(read_table(path, ["gene", "label"]))


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_bed_is_zero_based(tmp_path, suffix):
    path = tmp_path / f"regions.bed{suffix}"
    path.write_bytes(COMPRESSORS[suffix](b"chrom\tstart\tend\nchr7\t9\t20\n"))
    assert read_regions(path) == [Region("chr7", 10, 20)]


@pytest.mark.parametrize(
    "line",
    [
        "chr17\t7,675,000\t7,676,200",
        "chr17 7,675,000 7,676,200 a,b",
        "chr17\t7 675 000\t7 676 200\tname",
        'chr17,"7,675,000","7,676,200"',
        "chr17;7.675.000;7.676.200",
        "chr17, 7675000, 7676200.0",
        "chr17\t7675000 7676200",
    ],
)
def test_region_bounds_may_have_thousands_separators(tmp_path, line):
    (tmp_path / "regions.txt").write_text(line)
    assert read_regions(tmp_path / "regions.txt") == [Region("chr17", 7_675_000, 7_676_200)]


@pytest.mark.parametrize(
    "line",
    ["chr17,7,675,000,7,676,200", "chr17\t7675000\t7.68E+06", "chr17\t7,67,5\t9", "chr17\t\t9"],
)
def test_ambiguous_region_bounds_are_rejected(tmp_path, line):
    (tmp_path / "regions.txt").write_text(line)
    with pytest.raises(InputError, match="line 1: "):
        read_regions(tmp_path / "regions.txt")


def test_two_outputs_cannot_share_a_path(tmp_path):
    with pytest.raises(OutputError, match="out: this is also another output"):
        validate_paths([], [tmp_path / "out", None, tmp_path / "sub" / ".." / "out"])


def test_output_may_be_named_after_an_embedded_model(tmp_path):
    run_mislens("score", "-", "--model", "paper", "-o", "paper", stdin=b"BRAF:V600E", cwd=tmp_path)
    assert "BRAF:V600E" in (tmp_path / "paper").read_text()


def test_map_ordered_is_lazy_and_reads_a_bounded_number_of_items_ahead():
    items = iter(range(100))
    with WorkerPool(2) as workers:
        results = workers.map_ordered(str, items)
        assert next(items) == 0
        assert next(results) == "1"
        assert next(items) == 4
        assert list(results) == ["2", "3", *map(str, range(5, 100))]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_displayed_only_on_a_terminal(is_terminal):
    script = (
        "from mislens import progress\n"
        "progress._INITIAL_DELAY_SECONDS = 0\n"
        "logger = progress.configure_logging()\n"
        "list(progress.track_progress(range(1000), 'proteins'))\n"
        "progress.show_progress('7 records')\n"
        "logger.info('done')\n"
    )
    read_descriptor, write_descriptor = pty.openpty() if is_terminal else os.pipe()
    with os.fdopen(read_descriptor, "rb", 0) as reader, os.fdopen(write_descriptor, "wb") as writer:
        if is_terminal:
            termios.tcsetwinsize(writer, (24, 80))
        subprocess.run([sys.executable, "-c", script], stderr=writer, check=True)
        stderr = reader.read(10_000)
    if is_terminal:
        assert b"\rmislens: 0 of 1,000 proteins" in stderr
        assert stderr.endswith(b"\rmislens: 7 records\r" + b" " * 18 + b"\rmislens: done\r\n")
    else:
        assert stderr == b"mislens: done\n"
