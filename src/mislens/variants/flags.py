"""The causes of a missing or less certain score. An array holds a set of flags as integer bits."""

from enum import IntFlag
from functools import cache
from typing import Self


class Flag(IntFlag):
    """Each member has the `label` that outputs show, a `cause`, and a `remedy` or ""."""

    label: str
    cause: str
    remedy: str

    def __new__(cls, label: str, cause: str = "", remedy: str = "") -> Self:
        bit = 1 << len(cls.__members__)
        flag = int.__new__(cls, bit)
        flag._value_, flag.label, flag.cause, flag.remedy = bit, label, cause, remedy
        return flag

    @property
    def description(self) -> str:
        return f"{self.cause}; {self.remedy}" if self.remedy else self.cause

    AMBIGUOUS_CODON = (
        "ambiguous_codon",
        "a base of the codon is unknown, so the score is the highest of the possible changes, "
        "or missing if one is synonymous",
        "give the genome with --fasta",
    )
    REF_MISMATCH = (
        "ref_mismatch",
        "REF is not the transcript's base, so there is no class or level; where ALT is the "
        "transcript's base, REF is the rare allele",
        "check the assembly if there are many",
    )
    NO_TRANSCRIPT = (
        "no_transcript",
        "the call is in an exon of a gene that the reference lacks, and has no score for that gene",
        "give --fasta, or build a reference with `mislens reference build --ensembl-release`",
    )
    HG19_CHRM = (
        "hg19_chrM",
        "the call is on hg19's chrM, which is numbered unlike the rCRS, and has no score",
        "call or lift mitochondrial variants on the rCRS",
    )
    MULTI_RESIDUE = (
        "multi_residue",
        "the change spans codons, and the score is that of its worst residue, with no level",
        "weigh the other residues too",
    )
    SAME_CODON = (
        "same_codon",
        "a carrier has another change in this codon, but not every carrier is known to have both "
        "on one haplotype",
        "check each carrier's phase",
    )
    JOINT_CHANGE = (
        "joint_change",
        "carriers have this call in cis with another in its codon, so the result is for both "
        "together, and has no score unless that is missense",
    )
    NO_EVIDENCE = (
        "no_evidence",
        "the residue has neither an alignment nor a language-model profile, or is selenocysteine, "
        "so there is no class or level",
        "don't rely on the score",
    )
    NO_PROFILE = (
        "no_profile",
        "the residue has no language-model profile or predicted structure, so there is no level",
        "give the score less weight",
    )
    FEW_HOMOLOGS = (
        "few_homologs",
        "fewer than five mammals and homologs are aligned at the residue",
        "give the score less weight",
    )
    SIFT_DISAGREES = ("sift_disagrees", "the SIFT score is on the other side of its threshold")
    ALTERNATIVE_EXON = (
        "alternative_exon",
        "the codon is only in transcripts that have no evidence, so there is no score",
        "give --fasta for its consequence",
    )
    UNIPROT_MISMATCH = (
        "uniprot_mismatch",
        "the transcript's residue is not Swiss-Prot's, so the level is never BP4",
        "check which residue is the common one",
    )
    SPLICE_REGION = (
        "splice_region",
        "the change is in an exon's first base or last three, so the level leaves out the "
        "exon_edge reason and is never BP4",
        "use a splice predictor",
    )
    FEW_SPECIES = (
        "few_species",
        "too few species are aligned at the residue for a low score to be benign evidence, so the "
        "level is never BP4",
        "give a low score less weight",
    )

    # Only written variants get the flags from here on.
    UNREADABLE = ("unreadable", "the text is in no known notation")
    UNKNOWN_NAME = ("unknown_name", "the reference has no such gene, transcript or protein")
    WRONG_REFERENCE = ("wrong_reference", "another residue or base is at that position")
    NOT_MISSENSE = ("not_missense", "the change is not missense")
    NOT_CODING = ("not_coding", "the position is in no coding exon of the reference")
    AMBIGUOUS_NUMBERING = (
        "ambiguous_numbering",
        "the name fits two numberings, so there is no class or level",
        "name the transcript and its current version, or the UniProt accession",
    )
    AMBIGUOUS_ASSEMBLY = (
        "ambiguous_assembly",
        "the position is coding, with that REF, on both assemblies, so there is no class or level",
        "give --assembly",
    )
    CONFLICTING_INPUT = (
        "conflicting_input",
        "the parts of the name contradict each other, so there is no score",
        "correct the name",
    )
    SEVERAL_VARIANTS = (
        "several_variants",
        "the text names several changes, and the score is the first's, with no class or level",
        "name one change",
    )


NO_FLAGS = Flag.UNREADABLE & 0

# The flags that a VCF record can get.
CALL_FLAGS = tuple(flag for flag in Flag if flag < Flag.UNREADABLE)


@cache
def list_flag_labels(bits: int) -> tuple[str, ...]:
    return tuple(flag.label for flag in Flag if flag.value & bits)


@cache
def format_flags(bits: int) -> str:
    return "&".join(list_flag_labels(bits))
