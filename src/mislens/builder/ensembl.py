"""Download of an Ensembl release into pyensembl's cache."""

import logging
import sys
from pathlib import Path

import pyensembl

from mislens.builder.sources import GeneFiles
from mislens.errors import InputError, MislensError

log = logging.getLogger(__name__)

LAST_GRCH37_RELEASE = 75


def download_release(release: int | str, server: str | None = None) -> GeneFiles:
    """Download the files that are not cached. `server` is a mirror of Ensembl's FTP site.

    `release` is a release number, or an annotation date such as "2026_04".
    """
    if isinstance(release, int) and release < LAST_GRCH37_RELEASE:
        raise MislensError(
            f"release {release} is unsupported; use {LAST_GRCH37_RELEASE} for GRCh37, or later"
        )
    try:
        ensembl = pyensembl.EnsemblRelease(release, "human", server and server.rstrip("/"))
    except ValueError:
        raise MislensError(f"the installed pyensembl does not support release {release}") from None
    paths = []
    for url in (ensembl.gtf_url, ensembl.transcript_fasta_urls[0], ensembl.protein_fasta_urls[0]):
        log.info("fetching %s", url)
        try:
            path = ensembl.download_cache.download_or_copy_if_necessary(
                url, download_if_missing=True, show_progress=sys.stderr.isatty()
            )
        except Exception as error:  # pyensembl propagates exceptions from several libraries
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"HTTP status {status}" if status else type(error).__name__
            raise InputError(url, f"this can't be downloaded ({cause})") from error
        paths.append(Path(path))
    return GeneFiles(ensembl.reference_name, *paths)
