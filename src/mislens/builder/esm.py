"""ESM-2 inference, which requires the optional extra `esm`."""

import hashlib
import io
import math
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mislens.arrays import FloatArray, IntArray
from mislens.biology.residues import STANDARD
from mislens.errors import InputError, MislensError
from mislens.io.output import write_file

WINDOW_LENGTH = 1022
_MAX_STRIDE = 766
_PASS_COUNT = 8
_MIN_LOG_PROBABILITY = -16


def split_windows(length: int) -> Iterator[tuple[int, IntArray]]:
    """Yield each window's 0-based start, and the offsets of the residues assigned to it.

    Windows overlap. A residue is assigned to the window with the nearest center.
    """
    window_count = max(math.ceil((length - WINDOW_LENGTH) / _MAX_STRIDE), 0) + 1
    starts = np.linspace(0, max(length - WINDOW_LENGTH, 0), window_count).round().astype(int)
    distance = np.abs(np.arange(length)[:, None] - starts - (WINDOW_LENGTH - 1) / 2)
    nearest_window_index = distance.argmin(axis=1)
    for window_index, start in enumerate(starts.tolist()):
        yield start, np.flatnonzero(nearest_window_index == window_index) - start


class _Backend(NamedTuple):
    """The lazily imported torch module, and the loaded model and tokenizer."""

    torch: Any
    model: Any
    tokenizer: Any


class LanguageModel:
    """A Hugging Face model, by name or directory. Results are cached in `work_directory`."""

    def __init__(self, name: str, work_directory: Path, threads: int) -> None:
        self.name = name
        self._cache_directory = work_directory / "esm"
        self._thread_count = threads

    def compute_log_probabilities(self, protein: str) -> FloatArray:
        """Return shape (residue, 20). Each row comes from the pass that masks that residue."""
        return self._load_or_compute_array(
            b"profile", protein, lambda: self._map_windows(self._run_masked_passes, protein)
        )

    def compute_embedding(self, protein: str) -> FloatArray:
        """Return the last hidden layer of an unmasked pass, with shape (residue, hidden size)."""
        return self._load_or_compute_array(
            b"layer", protein, lambda: self._map_windows(self._run_unmasked_pass, protein)
        )

    def apply_probe(self, protein: str, probe: FloatArray) -> FloatArray:
        """Apply a linear probe to the embedding. The last row of `probe` is the bias."""

        def compute_outputs() -> FloatArray:
            expected_size, hidden_size = len(probe) - 1, self._backend.model.config.hidden_size
            if hidden_size != expected_size:
                cause = f"the probe expects hidden size {expected_size}, not {hidden_size}"
                raise InputError(self.name, f"{cause}; fit one with --chains")
            return self._map_windows(self._run_unmasked_pass, protein) @ probe[:-1] + probe[-1]

        return self._load_or_compute_array(probe.tobytes(), protein, compute_outputs)

    def _load_or_compute_array(
        self, namespace: bytes, protein: str, compute_array: Callable[[], FloatArray]
    ) -> FloatArray:
        key = hashlib.sha256(namespace + f" {self.name} {protein}".encode()).hexdigest()
        path = self._cache_directory / f"{key[:32]}.npy"
        if not path.exists():
            np.save(buffer := io.BytesIO(), compute_array().astype(np.float16))
            self._cache_directory.mkdir(exist_ok=True)
            write_file(path, buffer.getvalue())
        return np.load(path).astype(np.float32)

    def _map_windows(self, run_model: Callable[[Any], Any], protein: str) -> FloatArray:
        torch, model, tokenizer = self._backend
        outputs = []
        for start, offsets in split_windows(len(protein)):
            tokens = ["<cls>", *protein[start : start + WINDOW_LENGTH], "<eos>"]
            token_ids = torch.tensor(tokenizer.convert_tokens_to_ids(tokens), device=model.device)
            with torch.inference_mode():
                outputs.append(run_model(token_ids).float().cpu().numpy()[offsets])
        return np.vstack(outputs)

    def _run_masked_passes(self, token_ids: Any) -> Any:
        torch, model, tokenizer = self._backend
        residue_index = torch.arange(len(token_ids) - 2, device=model.device)
        masked_index = residue_index % _PASS_COUNT, residue_index + 1
        batch = token_ids.repeat(_PASS_COUNT, 1)
        batch[masked_index] = tokenizer.mask_token_id
        logits = model(batch, attention_mask=torch.ones_like(batch)).logits[masked_index]
        residue_logits = logits[:, tokenizer.convert_tokens_to_ids([*STANDARD])]
        return residue_logits.float().log_softmax(dim=1).clamp(min=_MIN_LOG_PROBABILITY)

    def _run_unmasked_pass(self, token_ids: Any) -> Any:
        torch, model, _ = self._backend
        batch = token_ids[None]
        return model.esm(batch, attention_mask=torch.ones_like(batch)).last_hidden_state[0, 1:-1]

    @cached_property
    def _backend(self) -> _Backend:
        try:
            import torch
            import transformers
        except ImportError:
            raise MislensError(
                "--esm needs PyTorch and transformers; install mislens[esm]"
            ) from None
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        torch.set_num_threads(self._thread_count)
        try:
            tokenizer = transformers.EsmTokenizer.from_pretrained(self.name)
            model = transformers.EsmForMaskedLM.from_pretrained(self.name)
        except OSError, ValueError, TypeError:
            raise InputError(self.name, "this ESM-2 model can't be found or downloaded") from None
        if torch.cuda.is_available():
            model = model.to("cuda", torch.bfloat16)
        return _Backend(torch, model.eval(), tokenizer)
