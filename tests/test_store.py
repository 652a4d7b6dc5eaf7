"""Verification of a reference's blocks on first read, and of its models' checksums."""

import json
import shutil
import zlib

import numpy as np
import pytest
from support import run_mislens

from mislens.builder.writer import ReferenceWriter
from mislens.errors import InputError
from mislens.reference.mapped_files import BLOCK_SIZE
from mislens.reference.model_checksums import record_model_checksum
from mislens.reference.store import ReferenceStore

HEADER_SIZE = 128
VECTOR = np.arange(4 * BLOCK_SIZE, dtype=np.uint16)
MATRIX = VECTOR.reshape(2, -1)
# The first and the last item of block 5 of 9.
FIRST = (5 * BLOCK_SIZE - HEADER_SIZE) // VECTOR.itemsize
LAST = FIRST + BLOCK_SIZE // VECTOR.itemsize - 1
COLUMN = FIRST - MATRIX.shape[1]


def write_store(directory, values, corrupt_index=None):
    writer = ReferenceWriter(directory)
    writer.write_array("table", values)
    writer.write_manifest([], {})
    if corrupt_index is not None:
        np.load(directory / "table.npy", mmap_mode="r+").ravel()[corrupt_index] ^= 1
    return ReferenceStore(directory)


@pytest.mark.parametrize(
    ("values", "read"),
    [
        (VECTOR, lambda table: table[FIRST]),
        (VECTOR, lambda table: table[LAST - len(VECTOR)]),
        (VECTOR, lambda table: table[np.array([[0], [LAST]], np.int32)]),
        (VECTOR, lambda table: table[[FIRST]]),
        (VECTOR, lambda table: table[np.arange(len(VECTOR)) == LAST]),
        (VECTOR, lambda table: table[: FIRST + 1]),
        (VECTOR, lambda table: table[LAST:]),
        (VECTOR, lambda table: table[FIRST:0:-1]),
        (VECTOR, lambda table: table.read_rows(np.array([0, FIRST // 32]), 32)),
        (VECTOR, lambda table: table.read_rows(np.array([LAST // 32]), 32)),
        (VECTOR, lambda table: table > 0),
        (VECTOR, np.count_nonzero),
        (MATRIX, lambda table: table[1][COLUMN]),
        (MATRIX, lambda table: table[-1, COLUMN : COLUMN + 1]),
        (MATRIX, lambda table: table[:, np.array([COLUMN])]),
        (MATRIX, lambda table: [row[COLUMN] for row in table]),
    ],
)
def test_reading_corrupt_block_raises(tmp_path, values, read):
    table = write_store(tmp_path, values, corrupt_index=FIRST + 7).map_array("table")
    for _ in range(2):
        with pytest.raises(InputError, match="wrong checksum, so the reference is damaged"):
            read(table)


@pytest.mark.parametrize(
    ("values", "key"),
    [
        (VECTOR, np.array([FIRST - 1, LAST + 1, -1])),
        (VECTOR, np.array([], int)),
        (VECTOR, np.s_[:FIRST]),
        (VECTOR, np.s_[LAST + 1 :]),
        (MATRIX, 0),
        (MATRIX, np.s_[:, np.array([COLUMN - 1, 0])]),
        (MATRIX, np.s_[:1, COLUMN]),
    ],
)
def test_intact_blocks_are_readable(tmp_path, values, key):
    table = write_store(tmp_path, values, corrupt_index=FIRST + 7).map_array("table")
    assert np.array_equal(table[key], values[key])


def test_item_that_ends_in_corrupt_block_raises(tmp_path):
    items = np.zeros(3 * BLOCK_SIZE, "S7")
    index = (5 * BLOCK_SIZE - HEADER_SIZE) // items.itemsize  # spans blocks 4 and 5
    store = write_store(tmp_path, items)
    np.load(tmp_path / "table.npy", mmap_mode="r+")[index + 1] = b"x"
    assert store.map_array("table")[np.array([0, index - 1])].tolist() == [b"", b""]
    with pytest.raises(InputError, match="wrong checksum"):
        store.map_array("table")[np.array([0, index])]


def test_load_array_verifies_last_block(tmp_path):
    with pytest.raises(InputError, match="wrong checksum"):
        write_store(tmp_path, VECTOR, corrupt_index=-1).load_array("table")


def test_format_1_file_is_verified_whole(tmp_path):
    manifest = write_store(tmp_path, VECTOR).manifest
    path, entry = tmp_path / "table.npy", manifest["files"]["table.npy"]
    del entry["block_crc32"]
    entry["crc32"] = zlib.crc32(path.read_bytes())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format": 1}))
    assert ReferenceStore(tmp_path).map_array("table")[FIRST] == VECTOR[FIRST]
    np.load(path, mmap_mode="r+")[-1] ^= 1
    with pytest.raises(InputError, match="wrong checksum"):
        ReferenceStore(tmp_path).map_array("table")


def test_embedded_reference_is_intact():
    result = run_mislens("reference", "verify")
    assert result.returncode == 0, result.stderr
    assert b"and 2 models are intact" in result.stdout


def test_verify_reports_replaced_and_missing_models(toy, tmp_path):
    directory = shutil.copytree(toy.directory / "reference", tmp_path / "reference")
    path = directory / "models" / "extended.npz"
    shutil.copy(path.with_name("paper.npz"), path)
    result = run_mislens("reference", "verify", directory)
    assert result.returncode == 1
    assert b"extended.npz: this file was replaced or damaged" in result.stderr
    record_model_checksum(path)
    assert run_mislens("reference", "verify", directory).returncode == 0
    path.unlink()
    assert (
        b"extended.npz: this file is missing"
        in run_mislens("reference", "verify", directory).stderr
    )
