"""Tests of the report's filters, keyboard, clipboard, download, print and layout."""

import pytest
from selenium.webdriver.common.keys import Keys
from support import V600E, build_vcf

pytest_plugins = ["report_page"]

EXAMPLE_TRIO = build_vcf(
    f"{V600E} 0/1 0/0 0/0",
    "12 25245350 C A,T 0/1 2/2 0/0",
    "17 7675088 C T 0/0 0/1 0/1",
    "17 7676154 G C 1/1 1/1 0/1",
    "7 140753334 TCA CCT 0/0 0/0 0/1",
    "1 100 A T 0/1 0/1 0/1",
)
LONG_TABLE_ROW_COUNT = 180
# The focused element is visible if it is the topmost one near both ends of its left edge.
IS_FOCUS_VISIBLE = """
    const element = document.activeElement;
    const { left, top, bottom } = element.getBoundingClientRect();
    const isTopmost = (y) => element.contains(document.elementFromPoint(left + 3, y));
    return element !== document.body && [top + 3, bottom - 3].every(isTopmost);
"""


@pytest.fixture(scope="module")
def trio_vcf(annotate_bytes):
    return annotate_bytes(EXAMPLE_TRIO)


@pytest.fixture(scope="module")
def long_vcf(annotate_bytes):
    """Annotate LONG_TABLE_ROW_COUNT copies of one record, followed by one in another gene."""
    return annotate_bytes(build_vcf(*[V600E] * LONG_TABLE_ROW_COUNT, "17 7675088 C T"))


@pytest.fixture
def long_page(open_report, long_vcf):
    page = open_report(long_vcf)
    page.enter_text("gene", "BRAF")
    assert len(page.find_all(".call")) < LONG_TABLE_ROW_COUNT
    return page


def is_focus_visible(page):
    return page.driver.execute_script(IS_FOCUS_VISIBLE)


def test_table_sorts_and_filters(open_report, trio_vcf):
    page = open_report(trio_vcf)
    scores = page.read_column("Score")
    assert scores == sorted(scores, reverse=True)
    page.find_heading("Gene").click()
    assert page.read_column("Gene") == ["BRAF", "BRAF", "KRAS", "KRAS", "TP53", "TP53"]
    page.find_heading("Variant").click()
    assert page.read_column("Gene") == ["BRAF", "BRAF", "KRAS", "KRAS", "TP53", "TP53"]

    page.select_option("sample", "S1")
    assert page.read_column("Gene") == ["KRAS", "TP53", "TP53"]
    page.select_option("genotype", "Homozygous or hemizygous")
    assert page.read_column("Change") == ["p.Gly12Asp", "p.Pro72Arg"]
    page.enter_text("score", "0.5")
    assert page.read_column("Change") == ["p.Gly12Asp"]
    assert "Sample: S1" in page.read_text("#count")

    page.find_one("#clear").click()
    page.enter_text("gene", "tp53, kras")
    assert set(page.read_column("Gene")) == {"KRAS", "TP53"}
    page.select_option("level", "Any PP3")
    assert "p.Arg175His" in page.read_column("Change")
    assert "p.Pro72Arg" not in page.read_column("Change")

    page.find_one("#clear").click()
    page.select_option("flag", "multi_residue")
    assert page.read_column("Variant") == ["7:140753334 TCA>CCT"]


def test_symbol_never_matches_as_a_prefix(open_report, trio_vcf):
    page = open_report(trio_vcf.replace(b"|BRAF|", b"|MYH7B|").replace(b"|KRAS|", b"|RETNLB|"))
    page.enter_text("gene", "MYH7, RET, LDLR")
    assert page.read_column("Gene") == []
    assert page.read_text("#notice") == "This report has no calls in MYH7, RET, LDLR."


def test_unknown_gene_is_named(open_report, trio_vcf):
    page = open_report(trio_vcf)
    page.enter_text("gene", "TP53, BRAC2")
    assert page.read_column("Gene") == ["TP53", "TP53"]
    assert page.read_text("#notice") == "BRAC2 is not a known gene."


def test_search_finds_positions_ranges_and_chromosomes(annotate_bytes, open_report):
    records = ["chr1 69511 A G", "chr2 208248388 C T", "chr20 58909365 C T", "chrM 11778 G A"]
    page = open_report(annotate_bytes(build_vcf(*records)))
    page.find_heading("Variant").click()
    expected_genes = {
        "1:69511": ["OR4F5"],
        "chr1:69,511": ["OR4F5"],
        "chr1:69000-70000": ["OR4F5"],
        "1:69,000-70,000,GNAS": ["OR4F5", "GNAS"],
        "1:69511,2:208248388": ["OR4F5", "IDH1"],
        "chr1:69511 A>G": ["OR4F5"],
        "1:69511:A:T": [],
        "chr1:6951": [],
        "1:69512-70000": [],
        "chr2": ["IDH1"],
        "2": ["IDH1"],
        "MT": ["MT-ND4"],
        "NM_005896": ["IDH1"],
    }
    for text, expected in expected_genes.items():
        page.enter_text("gene", text)
        assert (page.read_column("Gene"), page.read_text("#notice")) == (expected, ""), text


def test_filters_survive_back_and_reload(open_report, trio_vcf, tmp_path):
    page = open_report(trio_vcf)
    page.enter_text("gene", "TP53 KRAS")
    page.select_option("sample", "S0")
    page.find_heading("Change").click()
    address = page.driver.current_url
    (other_page := tmp_path / "other.html").write_text("<!doctype html><title>Other</title>")

    def assert_is_filtered():
        page.wait_until(lambda: page.find_one("#gene").get_property("value") == "TP53 KRAS")
        assert page.find_one("#sample").get_property("value") == "S0"
        assert page.read_column("Change") == ["p.Gly12Val", "p.Pro72Arg"]

    page.driver.get(other_page.as_uri())
    page.driver.back()
    assert_is_filtered()
    page.driver.refresh()
    assert_is_filtered()
    page.find_one("#clear").click()
    assert len(page.read_column("Change")) == 6
    page.driver.get(address)
    assert_is_filtered()


def test_inapplicable_filter_in_the_address_is_named(open_report, trio_vcf):
    page = open_report(trio_vcf)
    page.driver.get(page.driver.current_url + "#sample=other&gene=KRAS&sort=none")
    page.wait_until(lambda: "sample=other doesn't apply" in page.read_text("#notice"))
    assert page.read_column("Gene") == ["KRAS", "KRAS"]


def test_focused_row_keeps_the_browsers_keys(long_page):
    first_row, second_row = long_page.find_all(".call")[:2]
    first_row.send_keys(Keys.TAB)
    assert long_page.driver.switch_to.active_element == second_row
    long_page.press_keys(Keys.DOWN)
    long_page.wait_until(lambda: long_page.driver.execute_script("return scrollY") > 0)
    long_page.press_keys(Keys.ENTER)
    assert second_row.get_attribute("aria-expanded") == "true"
    long_page.press_keys(Keys.SPACE)
    assert not long_page.find_all(".detail")
    long_page.driver.execute_script("getSelection().selectAllChildren(arguments[0])", second_row)
    long_page.press_keys("c", modifier=Keys.CONTROL)
    assert "p.Val600Glu" in long_page.read_clipboard()


def test_select_all_copies_every_matching_row(long_page):
    long_page.find_one(".call").send_keys(Keys.CONTROL, "a")
    long_page.press_keys("c", modifier=Keys.CONTROL)
    assert long_page.read_clipboard().count("p.Val600Glu") == LONG_TABLE_ROW_COUNT


def test_print_has_every_matching_row(long_page):
    long_page.driver.execute_script(
        """addEventListener("beforeprint", () => {
            window.printedRowCount = document.querySelectorAll(".call").length;
        });"""
    )
    row_count = len(long_page.find_all(".call"))
    assert long_page.driver.print_page().startswith("JVBERi")  # "%PDF" in base64
    assert long_page.driver.execute_script("return printedRowCount") == LONG_TABLE_ROW_COUNT
    assert len(long_page.find_all(".call")) == row_count


def test_download_has_every_matching_row(long_page):
    rows = long_page.download_rows()
    assert len(rows) == LONG_TABLE_ROW_COUNT
    expected = {"gene": "BRAF", "hgvsc": "ENST00000646891.2:c.1799T>A", "exon": "15 of 18"}
    assert expected.items() <= rows[-1].items()
    assert rows[-1]["score"] == long_page.read_column("Score")[0]


def test_download_is_safe_for_a_spreadsheet(annotate_bytes, open_report):
    vcf = build_vcf(f"{V600E} 1/1").replace(b"\tS0", "\t@Zoë".encode())
    vcf = vcf.replace(b"\t.\t.\t.\tGT", b'\t.\tq10;=2+2\tA==SUM("1",2);B=-1.5;C=-1+1\tGT')
    (row,) = open_report(annotate_bytes(vcf), info="A,B,C").download_rows()
    assert [row[key] for key in "ABC"] == ['\'=SUM("1",2)', "-1.5", "'-1+1"]
    assert row["filter"] == "q10;'=2+2"
    assert row["'@Zoë genotype"] == "1/1 hom"


def test_focus_stays_visible(long_page):
    heading = long_page.find_heading("Gene")
    heading.send_keys(Keys.ENTER)
    assert long_page.driver.switch_to.active_element == heading
    assert is_focus_visible(long_page)

    row_count = len(long_page.find_all(".call"))
    long_page.find_one("#show-more").send_keys(Keys.ENTER)
    assert long_page.driver.switch_to.active_element == long_page.find_all(".call")[row_count]
    assert is_focus_visible(long_page)

    for _ in range(40):
        long_page.press_keys(Keys.TAB, modifier=Keys.SHIFT)
        assert is_focus_visible(long_page)


@pytest.mark.parametrize("width", [1280, 1000, 640, 390])
def test_page_fits_a_narrow_window(open_report, trio_vcf, width):
    page = open_report(trio_vcf.replace(b"\tS2\n", b"\t" + b"long_name" * 10 + b"\n"))
    page.set_width(width)
    page.read_detail("p.Arg175His")
    assert page.driver.execute_script(
        "const root = document.documentElement; return root.scrollWidth <= root.clientWidth"
    )
    assert all(cell.is_displayed() for cell in page.find_all(".call > td:not(:empty)"))
