"""Writing of an annotated VCF's calls into the HTML template."""

import json
import re
from collections.abc import Iterable
from contextlib import ExitStack
from importlib.resources import files
from os import fspath
from pathlib import Path

from mislens.errors import InputError
from mislens.formatting.fields import INFO_SCHEMA
from mislens.io.output import OutputFile
from mislens.io.paths import STANDARD_STREAM, FilePath, validate_paths
from mislens.parallel import WorkerPool, get_default_thread_count
from mislens.prediction.resources import Resources
from mislens.reference import EMBEDDED_DIRECTORY
from mislens.report.call_set import CallSet
from mislens.report.page_data import PageData, build_page_data
from mislens.vcf.reader import open_vcf

# They share one scope, and each uses only those before it while it loads.
_SCRIPT_NAMES = (
    *("dom", "data", "genotypes", "search", "filters", "columns"),
    *("waterfall", "detail", "csv", "table", "summary", "main"),
)


def write_report(
    source: FilePath,
    output: FilePath | None,
    *,
    model: FilePath | None = None,
    reference: FilePath | None = None,
    transcripts: FilePath | None = None,
    known: FilePath | None = None,
    ped: FilePath | None = None,
    info: str | Iterable[str] = (),
) -> None:
    """Write an HTML report of the annotated VCF `source` to `output`.

    The reasons are recomputed, so `model` and `reference` must be those that scored `source`. An
    embedded model is identified by its checksum. "-" and None denote the standard streams.

    `transcripts` lists the transcripts whose entries lead, `known` is a ClinVar VCF, `ped` is a
    pedigree, and `info` has INFO keys or CSQ subfields to show, in a list or joined by commas.
    """
    output_name = STANDARD_STREAM if output is None else fspath(output)
    input_paths = [source, model, reference or EMBEDDED_DIRECTORY, transcripts, known, ped]
    validate_paths(input_paths, [output_name])
    info_keys = re.findall(r"[^,\s]+", info if isinstance(info, str) else ",".join(info))
    with ExitStack() as stack:
        workers = stack.enter_context(WorkerPool(get_default_thread_count()))
        vcf_reader = open_vcf(fspath(source), None, True, INFO_SCHEMA, workers, stack)
        call_set = CallSet(vcf_reader, Path(ped) if ped else None, info_keys)
        for model_name in [model] if model else ["extended", "paper"]:
            resources = Resources(
                model=model_name, reference=reference, transcripts=transcripts, known=known
            )
            keys = "model", "reference"
            if all(resources.provenance[key] == call_set.provenance[key] for key in keys):
                break
        else:
            raise InputError(
                vcf_reader.name,
                "this was scored with another model or reference; "
                "give --model and --reference, or annotate it again",
            )
        call_set.read_calls(resources)

    own_known = resources.provenance["known"]
    use_vcf_known = not known and call_set.provenance.get("known", own_known) != own_known
    parts = _render_page(build_page_data(call_set, resources, use_vcf_known))
    output_file = OutputFile(None if output_name == STANDARD_STREAM else Path(output_name))
    with output_file.open():
        for part in parts:
            output_file.write(part.encode())


def _render_page(page_data: PageData) -> list[str]:
    """Inline the stylesheet, the scripts and `page_data` into the HTML template.

    Return the page in parts, since joining them would copy megabytes of data.
    """

    def read_asset(name: str) -> str:
        return (files(__package__) / "static" / name).read_text("utf-8")

    data_json = json.dumps(page_data, separators=(",", ":"), check_circular=False)
    replacements = {
        "css": read_asset("page.css"),
        "js": "\n".join(read_asset(f"{name}.js") for name in _SCRIPT_NAMES),
        # Escape "<", so that no string in the data can close its script element.
        "data": data_json.replace("<", "\\u003c"),
    }
    parts = re.split(r"/\*(css|js|data)\*/", read_asset("page.html"))
    parts[1::2] = [replacements[name] for name in parts[1::2]]
    return parts
