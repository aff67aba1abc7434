"""The HTML page, as Chromium shows it."""
import csv
import io
import os
import pathlib
import re
import shutil
import sys

import pytest
from listings import assemble, objdump, rows, sampled
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

sys.path.append(str(pathlib.Path(__file__).parent.parent / "spe"))
import spe_data  # noqa: E402

MARKUP = "</script><img src=x onerror=document.title=1><!--<script>&amp;"
PROGRAM = f"""volatile int sink;
void marked(void) __asm__("\\"{MARKUP}\\"");
__attribute__((noinline)) void leaf(int n) {{ while (n--) sink += n; }}
__attribute__((noinline)) void marked(void)
{{
    for (int i = 0; i < 200; i++) leaf(400); /* {MARKUP} \u2028 é */
}}
int main(int argc, char **argv)
{{
    marked();
    if (argc > 5)
        sink = sink * sink + sink * sink + sink * sink + sink;
}}
"""


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, place=""):
        self.driver.get("about:blank")
        self.driver.get(path.as_uri() + place)
        return self

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        return self.driver.execute_script(script, selector)

    def click(self, selector, text=""):
        found = self.driver.find_elements(By.CSS_SELECTOR, selector)
        found[[text in each for each in self.texts(selector)].index(True)].click()
        self.settle()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    def settle(self):
        """A change of address is announced in a later task."""
        self.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}")

    @property
    def function(self):
        return self.texts("#function-title h2")[0]


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
             "disable-component-update", "disable-sync", "window-size=1400,900"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def page(chromium):
    yield Page(chromium)
    assert chromium.get_log("browser") == []


@pytest.fixture(scope="module")
def traced(taken, record, tmp_path_factory):
    """The recording and its page."""
    source = tmp_path_factory.mktemp("page") / "<b onload=x>.c"
    source.write_text(PROGRAM)
    data = record(source, options=["--cycles"]).data
    taken("report", data, "--html", source.with_name("page.html"))
    return data, source.with_name("page.html")


def test_markup_stays_text_and_nothing_is_fetched(page, traced):
    page.open(traced[1]).click("#callers a")
    assert page.function == MARKUP
    assert any(f"/* {MARKUP} \u2028 é */" in line for line in page.texts("#source .row"))
    assert page.texts("#source .path") == ["<b onload=x>.c"]
    page.press("2")
    assert MARKUP in page.texts("#flame-graph button")
    page.press("3")
    assert page.texts("img, b") == [] and len(page.texts("script")) == 2
    assert page.driver.title == "perf.data · taken"
    assert page.value("performance.getEntriesByType('resource').length") == 0


def test_numbers_are_those_of_report_and_annotate(taken, page, traced):
    page.open(traced[1])
    report = list(csv.DictReader(io.StringIO(taken("report", traced[0], "--format", "csv").stdout)))
    assert page.texts("#functions td a")[:3] == [row["function"] for row in report[:3]]
    assert f"{int(report[0]['instructions']):,} instructions" in page.texts("#function-title")[0]
    listed = rows(taken, traced[0], "leaf")
    assert page.texts(".instruction .address") == [f"{row['address']:x}" for row in listed]
    assert page.texts(".instruction .count") == [f"{row['count']:,}" for row in listed]
    assert len(page.texts(".arrows path")) == sum(row["mark"] in ("↑", "↓") for row in listed) > 1
    assert "loop: 400.0 iterations on average, entered 200 times" in page.texts(".loop")
    assert page.texts("#summary .chip") == ["exact, no gaps", "invented timing"]


def test_sorting_and_searching(page, traced):
    page.open(traced[1]).click("#functions th button", "Total")
    assert page.texts("#functions td a").index("main") < page.texts("#functions td a").index("leaf")
    page.press("/", "prog mai")
    assert page.texts("#functions td a") == ["main"]
    page.press(Keys.ENTER)
    assert page.function == "main"


def test_keyboard(page, traced):
    page.open(traced[1]).press("j")
    assert page.function == page.texts("#functions td a")[1]
    page.press("/", "script", Keys.ENTER)
    page.click(".instruction .mnemonic", "call")
    page.press(Keys.ENTER)
    assert page.function == "leaf"
    page.driver.back()
    page.settle()
    assert page.function == MARKUP
    page.press("?")
    assert page.value("document.querySelector('dialog').open")


def test_folding_and_the_syntax_switch(taken, page, traced):
    page.open(traced[1]).press("/", "prog main", Keys.ENTER)
    assert re.match(r"⋯ \d+ instructions that never ran", page.texts(".fold")[0])
    page.press("c")
    for style in ("intel", "att"):
        page.click(f"[data-syntax={style}]")
        listed = rows(taken, traced[0], "main", "-M", style)
        assert page.texts(".instruction .mnemonic") == [row["mnemonic"] for row in listed]
        assert page.texts(".instruction .operands")[0] == listed[0]["operands"]


def test_flame_graph_zooms_and_leads_to_code(page, traced):
    page.open(traced[1], "#flame").click("#flame-graph button", MARKUP)
    assert page.texts("#flame-graph button:not(.above)") == [MARKUP, "leaf"]
    page.click("#flame-graph button", MARKUP)
    assert page.function == MARKUP and page.value("document.getElementById('flame').hidden")


def test_light_dark_and_narrow(page, traced):
    def brightness():
        return int(re.search(r"\d+", page.value("getComputedStyle(document.body).backgroundColor"))[0])
    for scheme in ("dark", "light"):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})
        page.open(traced[1])
        assert (brightness() < 128) == (scheme == "dark")
    page.press("t")
    assert brightness() < 128
    phone = {"width": 380, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    width = page.value("document.documentElement.scrollWidth")
    page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert width <= 380


def test_spe_views_lead_to_the_instruction(taken, page, tmp_path):
    binary = assemble(tmp_path, "a64", "f: nop; ldr x0, [x1]; ret")
    nop, load, _ = objdump("a64", binary)
    recording = spe_data.Recording()
    recording.mmap(nop & ~0xfff, 0x1000, binary)
    context = {"tid": spe_data.PID, "time": 10}
    hit = spe_data.RETIRED | spe_data.L1_ACCESS
    loads = [spe_data.spe_record(load, spe_data.LOAD, events, total, virtual=0x7000, **context)
             for events, total in [(hit, 4)] * 3 + [(hit | spe_data.L1_MISS, 100)]]
    recording.trace(b"".join(loads + [spe_data.spe_record(nop, **context)] * 5))
    data = recording.write(tmp_path / "perf.data")
    assert rows(taken, data)[1]["notes"] == "latency 28.0; L1 miss 25.0%"
    taken("report", data, "--html", tmp_path / "page.html")
    page.open(tmp_path / "page.html", "#memory")
    assert "Cost by instruction" in page.texts("#memory h2")
    page.click("#memory-menu a", "Cost by function")
    assert page.texts("#memory h2") == ["Cost by function"]
    page.click("#memory-menu a", "Cost by instruction")
    page.click("#memory-table a")
    assert page.texts(".instruction.chosen .remarks") == ["latency 28.0 · L1 miss 25.0%"]


def test_what_is_left_out_is_said(taken, page, traced, tmp_path):
    taken("report", traced[0], "--html", tmp_path / "page.html", "--limit", 1, "--no-source")
    assert "sink += n" not in (tmp_path / "page.html").read_text()
    page.open(tmp_path / "page.html").press("j")
    assert "left out" in page.texts("#assembly .notice")[0]
    page.click("#summary a", "some detail left out")
    assert re.search(r"Disassembly is left out for \d+ of \d+ functions", page.texts("#health")[0])


def test_a_missing_binary_is_said(taken, page, tmp_path):
    binary = assemble(tmp_path, "x86", "f: ret")
    data = sampled(tmp_path / "perf.data", binary, list(objdump("x86", binary)))
    binary.unlink()
    taken("report", data, "--html", tmp_path / "page.html")
    assert "not found" in page.open(tmp_path / "page.html").texts("#assembly .notice")[0]


def test_a_recording_is_never_replaced(taken, traced):
    before = traced[0].read_bytes()
    assert "is a recording" in taken("report", traced[0], "--html", traced[0], status=2).stderr
    assert traced[0].read_bytes() == before
