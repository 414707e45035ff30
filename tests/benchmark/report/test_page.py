"""The results page, in headless Chromium that is offline."""

import os
import shlex
import shutil

import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from helpers import run, smoke
from molecules import sheet
from sugarbench.benchmark.records.store import SHIPPED, all_records

HOSTILE = '<script>document.title = "ran"</script><img src=x onerror="document.title = `ran`">'
PLUGIN = f"""
from sugarbench.baselines import register
from sugarbench.baselines.erm import ERM

@register("mine", {HOSTILE!r})
class Mine(ERM):
    def loss(self, out, batch, progress):
        return {{"</script>": self.task.loss(out.logits, batch.y)}}
"""
QUIET = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
QUIET += " --disable-component-update --disable-sync"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in [*QUIET.split(), *as_root, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        driver.set_network_conditions(offline=True, latency=0, throughput=0)
        yield driver


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, folder, width=1280):
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.get("about:blank")
        self.driver.get((folder / "index.html").as_uri())
        WebDriverWait(self.driver, 30, 0.05).until_not(lambda _: self.all("[aria-busy]"))

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def chart(self, canvas):
        """Each line's values, and the epochs at which it has a large dot."""
        script = """const chart = Chart.getChart(arguments[0]);
            return chart.data.datasets.map((line, n) => [line.label, line.data.map(point => point.y),
                chart.getDatasetMeta(n).data.flatMap((dot, epoch) => dot.options.radius > 3 ? [epoch + 1] : [])]);"""
        return self.driver.execute_script(script, canvas)


@pytest.fixture
def page(chromium):
    yield Page(chromium)
    assert chromium.get_log("browser") == []


def test_the_shipped_page_sorts_and_opens_a_cell_by_keyboard(page):
    page.open(SHIPPED)
    assert page.texts("#findings li")
    assert "Ensemble leads on average" in page.one("#headline").text
    runs = pd.read_csv(SHIPPED / "tables" / "table1.csv").query("dataset == 'sumotif-0.9'")
    ranked = list(runs.groupby("label").test.mean().sort_values(ascending=False).index)
    page.all("#scores thead button")[6].send_keys(Keys.ENTER)
    assert page.texts("#scores tbody th") == ranked
    page.driver.switch_to.active_element.send_keys(Keys.ENTER)
    assert page.texts("#scores tbody th") == ranked[::-1]

    cell = page.all("#scores tbody tr")[ranked[::-1].index("ERM")].find_elements(By.TAG_NAME, "button")[5]
    assert "quoted 40." in cell.text
    cell.send_keys(Keys.ENTER)
    Select(page.one("#seed")).select_by_visible_text("2")
    key = runs.query("label == 'ERM' and seed == 2").key.item()
    (member,) = next(record.members for _, record in all_records(SHIPPED) if record.key == key)
    ((_, curve, kept),) = page.chart(page.one("#curves canvas"))
    assert curve == pytest.approx(member["curve"], abs=0.06)
    assert kept == [member["epoch"]]
    page.one("#seed").send_keys(Keys.ESCAPE)
    assert page.driver.switch_to.active_element == cell


def test_every_shipped_view_opens_and_fits_a_phone(page):
    page.open(SHIPPED, width=360)
    assert len(set(page.texts("nav a"))) == len(page.texts("nav a"))
    links = page.all("nav a")
    assert len(links) == len(list(SHIPPED.glob("tables/*.csv")))
    for link in links:
        page.driver.execute_script("arguments[0].click(); showTable()", link)
        assert page.one("#title").text.startswith(link.get_attribute("title"))
        script = """for (const option of [...byId("measure").options]) {
                byId("measure").value = option.value; byId("measure").dispatchEvent(new Event("change"));
                const cell = document.querySelector("#scores td button"); cell?.click();
                if (document.documentElement.scrollWidth > 360 || byId("cell").scrollWidth > 360) return option.value;
                byId("cell").close();
            }"""
        assert page.driver.execute_script(script) is None


def test_a_plugin_stands_out_beside_reused_rows_and_its_text_stays_text(page, tmp_path, scratch_registry):
    (tmp_path / "my file.py").write_text(PLUGIN)
    options = ["--set", "lr=0.01", "ciga.alpha=2", "--methods", "erm", "ciga"]
    smoke(tmp_path / "first", *options)
    smoke(tmp_path / "out", *options, "mine", "--plugin", tmp_path / "my file.py", "--reuse", tmp_path / "first")
    page.open(tmp_path / "out")
    assert page.texts("#scores tr.own th") == [f"{HOSTILE}yours"]
    assert page.one("#headline .own").text.startswith(f"{HOSTILE} is number ")
    Select(page.one("#rule")).select_by_value("last")
    page.one("#scores tr.own button").click()
    assert page.one("#cell-title").text.startswith(HOSTILE)
    validation, losses = map(page.chart, page.all("#curves canvas"))
    assert validation[0][2] == [2]
    assert losses[0][0] == "</script>"
    assert "lr0.01--set" in page.texts("#cell tr")
    assert page.driver.title == "sugarbench: Results"

    again = run(*shlex.split(page.one("#cell pre").text)[1:], "--out", tmp_path / "again", "--reuse", tmp_path / "out")
    assert "0 of 2 jobs to train" in again.err
    assert page.one("#cell-title").text.rpartition(": ")[2] in again.out


def test_a_chemist_sees_the_labels_what_was_left_out_and_the_trials(page, tmp_path):
    path = sheet(tmp_path / "my.csv")
    path.write_text(path.read_text() + "<b>no molecule</b>,1\n")
    options = [tmp_path / "out", "--methods", "erm", "--seeds", 1, "--set", "width=8", "--split", "random"]
    smoke(*options, "--tune", "--trials", 2, datasets=[path])
    page.open(tmp_path / "out")
    assert "erm on my" in page.one("#trials").text

    smoke(*options, "--settings", tmp_path / "out" / "tuned.toml", datasets=[path])
    page.open(tmp_path / "out")
    for words in ("Labels of my", "Confusion matrix", "True positive", "<b>no molecule</b>"):
        assert words in page.one("#user-data").text
    page.one("#scores td button").click()
    assert "2 trials on seed 0" in page.one("#cell").text
    command = shlex.split(page.one("#cell pre").text)[1:]
    assert "0 of 1 jobs to train" in run(*command, "--out", tmp_path / "out").err


def test_a_strangers_index_is_not_overwritten(tmp_path):
    (tmp_path / "index.html").write_text("<!doctype html>Mine")
    assert "which sugarbench did not write" in smoke(tmp_path, "--methods", "erm").err
    assert (tmp_path / "index.html").read_text() == "<!doctype html>Mine"
