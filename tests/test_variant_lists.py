"""Test how `mislens score` reads lists, tables and MAF files."""

import io
import time
from itertools import repeat

import pytest

from mislens.errors import AssemblyError, InputError
from mislens.prediction.resources import Resources
from mislens.queries.assemblies import detect_query_assembly
from mislens.queries.query_types import Diagnostic, ProteinQuery
from mislens.queries.results import QueryPredictor
from mislens.queries.variant_lists import MAX_VARIANT_COUNT, read_variants

R175H, P72R = ProteinQuery("P04637", 175, "R", "H"), ProteinQuery("P04637", 72, "P", "R")
MAF_HEADER = (
    "#version 2.4\nHugo_Symbol\tNCBI_Build\tChromosome\tStart_Position\tEnd_Position\t"
    "Reference_Allele\tTumor_Seq_Allele1\tTumor_Seq_Allele2\tHGVSp_Short\n"
)


@pytest.fixture(scope="module")
def score_text():
    """Return a function that gives each row's gene, and its protein change or else its flags."""
    resources = Resources()

    def score_text(text):
        inputs, queries = read_variants(io.StringIO(text), "list")
        predictor = QueryPredictor(resources, detect_query_assembly(resources, queries, "list"))
        results = predictor.build_results(inputs, predictor.predict_queries(queries))
        return [
            f"{row.gene} {row.protein_change if row.verdict else row.flags[-1]}".strip()
            for row in results
        ]

    return score_text


@pytest.mark.parametrize(
    "text",
    [
        "P04637 R 175 H\nP04637 P 72 R",
        "\n# mine\nP04637,R,175,H\r\n\r\n,,,\r\np04637;pro;72;arg;;\r\n",
        '"P04637","R175H","seen twice"\n"P04637","P72R",""\n',
        "Variants of 3 May 2024\nP04637:R175H\nP04637:P72R\n",
        "Our panel;;\n;;\nNote;UniProt;Protein change\nx;P04637;p.R175H\n;P04637;P72R\n",
        "label\tAlt AA\tRef AA\tPosition\tAccession\n1\tH\tR\t175\tP04637\n0\tR\tP\t72\tP04637\n",
        "uniprot;pos;ref;alt\nP04637;1,75E+02;R;H\nP04637;72.0;P;R\n",
        "# my variant list\nP04637:R175H\nP04637:P72R\n",
        "My variant list\nuniprot,change\nP04637,R175H\nP04637,P72R\n",
        'uniprot,change,note\nP04637,R175H,"seen\n\nin ""two"", BRAF:V600E\n"\nP04637,P72R,\n',
        'note,"Protein\nchange",uniprot\n"a\r\nb",R175H,P04637\n,P72R,P04637\n',
        'P04637:R175H,"seen\ntwice"\nP04637:P72R,5" tube\n',
        "P04637:R175H,P04637:P72R\n",
        "sep=,\nP04637,R175H\nP04637,P72R\n",
        "P04637:R175H P04637:P72R\n",
        "P04637\tR175H\tP72R\n",
        "P04637 R175H/P72R\n",
        "uniprot,change\nP04637,R175H,P72R\n",
        'uniprot,change\nP04637,"R175H, P72R"\n',
        "uniprot,Mutation 1,Mutation 2\nP04637,R175H,P72R\n",
        "variant\nP04637\tR175H\tP72R\n",
        "variant\nP04637:R175H\nP04637:P72R\n",
        "accession native position variant\nP04637 R 175 H\nP04637 P 72 R\n",
    ],
)
def test_variant_list_and_table_layouts_are_parsed(text):
    assert read_variants(io.StringIO(text), "list").queries == [R175H, P72R]


@pytest.mark.parametrize("first_line", ["hello", "P04637 R 175", "P04637 R175"])
def test_malformed_first_line_is_not_skipped_as_a_title(first_line):
    queries = read_variants([first_line, "P04637 P 72 R"], "list").queries
    assert [type(query) for query in queries] == [Diagnostic, ProteinQuery]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("chr12:25245350:C:A,T\n", ["KRAS p.Gly12Val", "KRAS p.Gly12Asp"]),
        ("chrom,pos,ref,alt\n12,25245350,C,A,T\n", ["KRAS p.Gly12Val", "KRAS p.Gly12Asp"]),
        ("TP53\tR175H\tR248Q\n", ["TP53 p.Arg175His", "TP53 p.Arg248Gln"]),
        ("TP53,R175H,0.93,KRAS,G12D\n", ["TP53 p.Arg175His", "KRAS p.Gly12Asp"]),
        ("TP53\tc.524G>A\tp.R175H\tseen twice\n", ["TP53 p.Arg175His"]),
        ("TP53\tc.524G>A\tp.R248Q\n", ["TP53 conflicting_input"]),
        ("sample 1\tTP53:R175H\n", ["TP53 p.Arg175His"]),
        (
            "rs6025\nrs999999999\nMutation\nBRAF:V600E\n",
            ["F5 p.Arg534Gln", "unknown_name", "unreadable", "BRAF p.Val600Glu"],
        ),
        ("TP53:R175\nMutation\nBRAF:V600E\n", ["unreadable", "BRAF p.Val600Glu"]),
        (
            "EGFR,exon19del,mutation\nEGFR,L858R,mutation\nKRAS,G12D,mutation\n",
            ["EGFR not_missense", "EGFR p.Leu858Arg", "KRAS p.Gly12Asp"],
        ),
        ("EGFR,amplification,mutation\nEGFR,L858R,mutation\n", ["unreadable", "EGFR p.Leu858Arg"]),
        ('"TP53:R175H\nBRAF:V600E\n', ["TP53 p.Arg175His", "BRAF p.Val600Glu"]),
        ("gene,variant\nTP53,BRAF:V600E\n", ["BRAF conflicting_input"]),
        (
            "gene,transcript,HGVSc,HGVSp\nTP53,NM_000546.6,c.524G>A,p.R175H\n"
            "TP53,NM_000546.6,c.524G>A,p.R248Q\nBRAF,NM_000546.6,c.524G>A,\n",
            ["TP53 p.Arg175His", "TP53 conflicting_input", "TP53 conflicting_input"],
        ),
        ("chrom,pos,ref,alt,gene,change\n7,140753336,A,T,BRAF,V640E\n", ["BRAF p.Val600Glu"]),
        ("chrom,pos,ref,alt\nNC_000017.11,43106487,A,C\n", ["BRCA1 p.Cys61Gly"]),
        (
            "##fileformat=VCFv4.2\n" * 30 + "#CHROM\tPOS\tID\tREF\tALT\n7\t140753336\t.\tA\tT,*\n",
            ["BRAF p.Val600Glu", "BRAF not_missense"],
        ),
    ],
)
def test_every_variant_gets_a_row(score_text, text, expected):
    assert score_text(text) == expected


@pytest.mark.parametrize("word", ["a ", "(R175H) ", '"', "1-", "A,"])
def test_very_long_line_gets_one_flagged_row(score_text, word):
    assert score_text(f"TP53 {word * 100_000}\nTP53 {word * 10_000}\n") == ["unreadable"] * 2


def test_maf_is_read_by_coordinates_and_build(score_text):
    rows = [
        "KCNS1 37 20 43726370 43726370 C C T p.R348H",
        "BRAF GRCh38 chr7 140753336 140753336 A A T p.V640E",
        "OLDNAME hg19 7 140453136 140453137 AC AC TT p.V1K",
        "KRAS GRCh38 12 25245350 25245350 C T A p.G12V",
        "KRAS GRCh38 12 25245350 25245350 C T C p.G12D",
        "KRAS GRCh38 12 25245350 25245351 - - T p.G12fs",
        "KRAS GRCh38 12 25245350 25245350 C C - p.G12fs",
    ]
    assert score_text(MAF_HEADER + "\n".join(rows).replace(" ", "\t")) == [
        "KCNS1 p.Arg348His",
        "BRAF p.Val600Glu",
        "BRAF p.Val600Lys",
        "KRAS p.Gly12Val",
        "KRAS p.Gly12Asp",
        "KRAS p.Gly12Asp",
        "KRAS not_missense",
        "KRAS not_missense",
    ]


def test_maf_of_another_build_is_refused(score_text):
    with pytest.raises(AssemblyError, match="neither GRCh37 nor GRCh38"):
        score_text(MAF_HEADER + "BRAF\t36\t7\t140099605\t140099605\tA\tA\tT\tp.V600E\n")


def test_too_long_list_is_refused_before_it_is_parsed():
    start = time.process_time()
    with pytest.raises(InputError, match="line 5000001: a list may hold 5,000,000 variants"):
        read_variants(repeat("BRAF p.(Val600Glu) (c.1799T>A)\n", MAX_VARIANT_COUNT + 1), "list")
    assert time.process_time() - start < 30  # parsing would take minutes
