"""Drive a report in headless Chromium."""

import csv
import os
import shutil
import time

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import mislens

DEFAULT_WIDTH = 1500
TIMEOUT_SECONDS = 60


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    switches = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    switches += "disable-component-update disable-sync" + " no-sandbox" * (os.geteuid() == 0)
    for switch in switches.split():
        options.add_argument(f"--{switch}")
    return webdriver.Chrome(options, Service(shutil.which("chromedriver")))


class ReportPage:
    """The report that `driver` shows. Downloads go to `directory`."""

    def __init__(self, driver, directory):
        self.driver, self.directory = driver, directory

    def find_all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def find_one(self, selector):
        return self.driver.find_element("css selector", selector)

    def read_text(self, selector):
        return self.find_one(selector).text

    def read_column(self, title):
        """Return the text of each cell, with its lines joined by " | "."""
        return self.driver.execute_script(
            """return [...document.querySelectorAll(".call > td")]
                .filter((cell) => cell.dataset.label === arguments[0])
                .map((cell) => cell.innerText.trim().replaceAll("\\xa0", " "))
                .map((text) => text.replace(/\\n+/g, " | "))
            """,
            title,
        )

    def read_detail(self, cell_text):
        """Expand the first row that has a cell with `cell_text`, and return its detail row."""
        row = self.driver.find_element("xpath", f"//tr[@class='call'][td='{cell_text}']")
        if row.get_attribute("aria-expanded") == "false":
            row.send_keys(Keys.ENTER)
        return row.find_element("xpath", "following-sibling::tr")

    def select_option(self, element_id, option_text):
        Select(self.driver.find_element("id", element_id)).select_by_visible_text(option_text)

    def enter_text(self, element_id, text):
        element = self.driver.find_element("id", element_id)
        element.send_keys(Keys.CONTROL, "a")
        element.send_keys(Keys.BACKSPACE, text)

    def find_heading(self, title):
        return self.driver.find_element("xpath", f"//th/button[.='{title}']")

    def press_keys(self, *keys, modifier=None):
        """Send keys to the focused element."""
        actions = webdriver.ActionChains(self.driver)
        if modifier:
            actions.key_down(modifier).send_keys(*keys).key_up(modifier).perform()
        else:
            actions.send_keys(*keys).perform()

    def read_clipboard(self):
        """Paste the clipboard into a temporary text area, and return its text."""
        text_area = self.driver.execute_script(
            'return document.body.appendChild(document.createElement("textarea"))'
        )
        text_area.send_keys(Keys.CONTROL, "v")
        text = text_area.get_property("value")
        self.driver.execute_script("arguments[0].remove()", text_area)
        return text

    def download_rows(self):
        """Download the CSV, and return its rows as dicts."""
        settings = {"behavior": "allow", "downloadPath": str(self.directory)}
        self.driver.execute_cdp_cmd("Browser.setDownloadBehavior", settings)
        self.find_one("#download").click()
        (path,) = self.wait_until(lambda: list(self.directory.glob("*.csv")))
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        path.unlink()
        return rows

    def set_width(self, width):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        # Resize handlers run before the next frame's callbacks.
        self.driver.execute_async_script("requestAnimationFrame(arguments[0])")

    def wait_until(self, condition):
        return WebDriverWait(self.driver, TIMEOUT_SECONDS, 0.05).until(lambda _: condition())


@pytest.fixture(scope="session")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    with start_browser() as driver:
        yield driver


@pytest.fixture
def open_report(browser, tmp_path):
    """Provide a function that loads an annotated VCF's report. Fail on any console message."""

    def open_report(annotated_vcf, **options):
        source, output = tmp_path / "in.vcf", tmp_path / f"report{time.monotonic_ns()}.html"
        source.write_bytes(annotated_vcf)
        mislens.write_report(source, output, **options)
        page = ReportPage(browser, tmp_path)
        page.set_width(DEFAULT_WIDTH)
        browser.get(output.as_uri())
        return page

    yield open_report
    assert browser.get_log("browser") == []
