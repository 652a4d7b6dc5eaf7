"""The INFO fields, and the header lines that define them."""

from typing import NamedTuple

from mislens.scoring.acmg import LEVELS
from mislens.variants.flags import CALL_FLAGS
from mislens.vcf.header import InfoSchema


class FieldDefinition(NamedTuple):
    type: str
    description: str


SCORE_SUBFIELDS = [f"MisLens_{name}" for name in "score SVM NN SIFT class ACMG top flags".split()]
SUBFIELDS = (
    "Allele|ALLELE_NUM|Consequence|SYMBOL|Gene|Feature|MANE|ENSP|SWISSPROT|UniProt_position|"
    "Protein_position|Amino_acids|Codons|HGVSp|DOMAINS|"
    + "|".join(SCORE_SUBFIELDS)
    + "|HGVSc|EXON|RefSeq|MisLens_known"
)

# Number=A fields, which take their values from each allele's headline entry.
ALLELE_FIELDS = {
    "MISLENS_SCORE": FieldDefinition(
        "Float", "Calibrated blend of both models, from 0 (neutral) to 1 (disease)"
    ),
    "MISLENS_SVM": FieldDefinition("Float", "Subset SVM probability of disease"),
    "MISLENS_NN": FieldDefinition("Float", "Neural ensemble output"),
    "MISLENS_CLASS": FieldDefinition("String", "disease for a score of 0.5 or more, else neutral"),
    "MISLENS_ACMG": FieldDefinition(
        "String", f"Level of evidence, by mislens's own calibration: {', '.join(LEVELS)}"
    ),
    "MISLENS_TOP": FieldDefinition(
        "String", "The three largest contributions that are about the variant, as signed log-odds"
    ),
    "MISLENS_FLAGS": FieldDefinition(
        "String",
        "Reasons for a missing or less certain score: "
        + ", ".join(flag.label for flag in CALL_FLAGS),
    ),
    "MISLENS_KNOWN": FieldDefinition(
        "String",
        "Variants reported as pathogenic, as relation:source:id. The relation is same_variant, "
        "same_change or same_residue. They change no score",
    ),
}
ENTRY_KEY = "MISLENS"

_HEADER_PREFIX = "##mislens_"
INFO_SCHEMA = InfoSchema((*ALLELE_FIELDS, ENTRY_KEY), _HEADER_PREFIX)


def format_header_lines(
    provenance: dict[str, str], *, cite_in_definitions: bool = False
) -> list[str]:
    """Return the INFO definitions and the provenance lines.

    `cite_in_definitions` repeats the provenance in each description, since that is the only header
    text that `bcftools annotate` and vcfanno copy.
    """
    citation = " ".join(f"{key}={value}" for key, value in provenance.items())
    suffix = f" (mislens {citation})" if cite_in_definitions else ""
    definitions = [
        (key, "A", field.type, field.description + suffix) for key, field in ALLELE_FIELDS.items()
    ]
    description = f"Missense changes and their scores, by ALT and transcript. Format: {SUBFIELDS}"
    definitions.append((ENTRY_KEY, ".", "String", description))
    template = '##INFO=<ID={},Number={},Type={},Description="{}">'
    return [
        *(template.format(*definition) for definition in definitions),
        *format_provenance_lines(provenance),
    ]


def format_provenance_lines(provenance: dict[str, str]) -> list[str]:
    return [
        f"{_HEADER_PREFIX}{key}={_escape_unprintable(value)}" for key, value in provenance.items()
    ]


def _escape_unprintable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
