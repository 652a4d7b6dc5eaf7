"""Sentences that say why a scored change has no class or level, or what limits its level."""

from mislens.biology import genome
from mislens.biology.residues import FULL_NAMES, LETTERS
from mislens.prediction import policy
from mislens.prediction.predictions import NO_CLASS, NO_LEVEL, Predictions
from mislens.reference.transcripts import Transcripts
from mislens.variants.flags import Flag

_CAUSE_BY_FLAG = {
    Flag.REF_MISMATCH: "REF is not the transcript's base",
    Flag.NO_EVIDENCE: "nothing measures the effect of a change at this residue",
    Flag.AMBIGUOUS_NUMBERING: "the name fits two numberings",
    Flag.AMBIGUOUS_ASSEMBLY: "the position fits both assemblies",
    Flag.SEVERAL_VARIANTS: "the name stands for several changes",
    Flag.NO_PROFILE: "the residue has no language-model profile",
    Flag.MULTI_RESIDUE: "the change spans several codons",
}


def describe_limits(transcripts: Transcripts, entries: Predictions, entry_index: int) -> list[str]:
    """Describe the decisions of `policy` on one scored entry. Each item is a whole sentence."""
    flags = int(entries.changes.flags[entry_index])
    if entries.level_index[entry_index] != NO_LEVEL:
        return _describe_level_limits(flags)
    has_class = entries.class_index[entry_index] != NO_CLASS
    causes = _list_withholding_causes(entries, entry_index)
    claims = "ACMG level" if has_class else "class or ACMG level"
    sentences = [f"No {claims} is given, because {', and '.join(causes)}."]
    if flags & Flag.REF_MISMATCH:
        sentences.append(_describe_ref_mismatch(transcripts, entries, entry_index))
    return sentences


def _list_withholding_causes(entries: Predictions, entry_index: int) -> list[str]:
    changes = entries.changes
    flags = int(changes.flags[entry_index])
    if flags & Flag.NO_EVIDENCE:
        flags &= ~Flag.NO_PROFILE
    causes = [_CAUSE_BY_FLAG.get(flag, flag.cause) for flag in policy.WITHHOLDS_LEVEL & flags]
    if changes.chromosome[entry_index] == genome.MT:
        causes.append("the levels are calibrated on nuclear genes")
    if "splice_" in changes.consequences[changes.consequence_index[entry_index]].term:
        causes.append("the allele also changes a splice donor or acceptor base")
    lacks_class = entries.class_index[entry_index] == NO_CLASS
    if flags & Flag.AMBIGUOUS_CODON and (
        not causes or (lacks_class and not flags & policy.WITHHOLDS_CLASS)
    ):
        causes.append("a base of the codon is unknown, and its possible changes disagree")
    return causes


def _describe_level_limits(flags: int) -> list[str]:
    sentences = {
        Flag.AMBIGUOUS_CODON: "A base of the codon is unknown; all its possible changes get this "
        "level, and the score is the highest of theirs.",
        Flag.SPLICE_REGION: "The change is at an exon's edge and may affect splicing, which needs "
        "its own predictor; the level is that of the score without exon_edge, and is never BP4.",
        Flag.UNIPROT_MISMATCH: "The transcript's residue is not Swiss-Prot's, so the level is "
        "never BP4.",
        Flag.FEW_HOMOLOGS: "Fewer than five sequences are aligned at this residue.",
    }
    return [sentence for flag, sentence in sentences.items() if flags & flag]


def _describe_ref_mismatch(transcripts: Transcripts, entries: Predictions, entry_index: int) -> str:
    """Tell a call that reverts a rare allele of the genome from one whose REF is wrong."""
    changes = entries.changes
    missense = changes.consequences[changes.consequence_index[entry_index]].missense
    codon_offset, ref_code, alt_code = missense[0]
    transcript_index = changes.transcript_index[[entry_index]]
    codon_index = changes.codon_index[[entry_index]] + codon_offset
    residues, _ = transcripts.read_codons(transcript_index, codon_index)
    if len(missense) > 1 or residues[0] != alt_code:
        return "The score is that of the call as written; check REF and the assembly."
    ref, alt = LETTERS[ref_code], LETTERS[alt_code]
    position = transcripts.get_protein_position(transcript_index, codon_index)[0]
    symbol = transcripts.get_names(int(transcript_index[0])).symbol
    return (
        f"ALT restores the transcript's {FULL_NAMES[alt]}, so REF is the rare allele: the variant "
        f"to assess is {symbol} {alt}{position}{ref}, which a sample has wherever it has REF."
    )
