"""The report: what it says, and how it behaves in a browser."""

import re
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import gpu_ids
from gpu_ids.evaluation.curves import FPR_POINTS, RECALL_POINTS, curves
from gpu_ids.report.backend_results import gains, split_by_backend
from gpu_ids.report.charts.canvas import CARD, Chart, render_all
from gpu_ids.report.charts.models import kept_shares
from gpu_ids.report.charts.times import pareto_front
from gpu_ids.report.text.answer import answer_of
from gpu_ids.report.text.command import command
from gpu_ids.threads import limit_threads
from tests.conftest import lacking
from tests.helpers import ROOT, detection, planted, with_a_rare_attack

HOSTILE = '<img src=x onerror="alert(1)">$\\input{x}_%&|'
SPECS = {"select": ["chi2:k=1/3", f"list:{HOSTILE}"], "models": ["knn", "som:grid=3x4"]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    flows = planted(gap=1.5).rename(columns={"bytes": HOSTILE})
    flows["label"] = flows.label.replace({"dos": "</script><b>$x^$\x1b", "scan": "=NA()"})
    out = tmp_path_factory.mktemp("report") / "run"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gpu_ids.study.latency.SLOWEST", np.inf)  # every size, whatever the load
        gpu_ids.bench(
            flows, backends=["sklearn", "cpu"], folds=3, multiclass=True, out=out, **SPECS
        )
    return out


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        lacking("Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, folder):
    trouble = []

    def open_page(**options):
        page = browser.new_page(offline=True, **options)
        for event in ("pageerror", "dialog", "console"):
            page.on(event, trouble.append)
        page.on("request", lambda own: own.url.endswith("report.html") or trouble.append(own.url))
        page.goto((folder / "report.html").as_uri())
        return page

    yield open_page
    assert trouble == []


def test_users_text_stays_text_in_the_page(opened):
    page = opened()
    assert page.locator("img, td b").count() == 0 and page.locator("script").count() == 1
    assert page.locator("td", has_text=HOSTILE).count() > 0
    assert page.locator("svg text", has_text="</script><b>$x^$").count() > 0
    ids = page.eval_on_selector_all("[id]", "found => found.map(own => own.id)")
    assert len(ids) == len(set(ids))
    assert {
        "answer",
        "trade-off",
        "features",
        "time",
        "curves",
        "errors",
        "selection",
        "map",
        "serving",
        "audit",
        "run",
    } <= set(ids)


def test_a_click_sorts_by_value_and_not_by_text(opened):
    table = opened().locator("#serving table").first
    for sign in (1, -1):
        table.get_by_role("button", name="Batch of 256").click()
        shown = table.locator("td:nth-child(5) span").all_inner_texts()
        seconds = [
            float(n) * {"µs": 1e-6, "ms": 1e-3, "s": 1}[unit] for n, unit in map(str.split, shown)
        ]
        assert len(set(seconds)) > 2 and (sign * np.diff(seconds) >= 0).all()


def test_it_fits_a_phone_and_follows_the_theme_but_prints_on_white(opened):
    def lightness(page, selector, style):
        colour = page.locator(selector).first.evaluate(f"own => getComputedStyle(own).{style}")
        return np.mean([int(part) for part in re.findall(r"\d+", colour)[:3]])

    for scheme, sign in (("light", 1), ("dark", -1)):
        page = opened(viewport={"width": 360, "height": 740}, color_scheme=scheme)
        page.eval_on_selector_all("details", "found => found.forEach(own => own.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        paper = lightness(page, "section", "backgroundColor")
        assert lightness(page, "svg path", "fill") == paper
        assert sign * (paper - lightness(page, "svg text", "fill")) > 150
    page.emulate_media(media="print")
    assert lightness(page, "svg text", "fill") < 60 and page.pdf().startswith(b"%PDF")


def test_figures_and_tables_are_saved_for_papers(folder):
    drawings = sorted((folder / "figures").glob("*.svg"))
    assert len(drawings) == (folder / "report.html").read_text().count("<figure>") > 12
    for drawing in drawings:
        backdrop = ElementTree.parse(drawing).find(".//{*}g[@id='patch_1']/{*}path")
        assert backdrop.get("style") == f"fill: {CARD}"  # legible in a dark viewer too
        assert drawing.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    latex, markdown = ((folder / f"summary.{kind}").read_text() for kind in ("tex", "md"))
    assert r"\$\textbackslash{}input\{x\}\_\%\&\textbar{}" in latex and r"\input" not in latex
    assert "<img" not in markdown
    rows = [line for line in markdown.splitlines() if line.startswith("|")]
    assert {len(re.findall(r"(?<!\\)\|", row)) for row in rows} == {10, 6} and len(rows) == 20 + 16


def test_the_stored_results_rebuild_the_same_page(folder, tmp_path):
    rebuilt = gpu_ids.write_report(folder, out=tmp_path)
    assert rebuilt.read_text() == (folder / "report.html").read_text()


def test_the_two_gains_multiply_and_the_details_add_up(folder):
    run = gpu_ids.load_run(folder)
    reference, found = gains(split_by_backend([run]))
    seconds = run.summary.set_index(["backend", "model", "selection"]).total_s
    row = found.set_index(["model", "selection"]).loc["knn", "chi2:k=3"]
    assert reference.backend == "sklearn" and row.features * row.backend == pytest.approx(row.both)
    assert row.both == pytest.approx(
        seconds["sklearn", "knn", "all"] / seconds["cpu", "knn", "chi2:k=3"]
    )
    for stored, row in zip(run.details["models"], run.summary.itertuples(), strict=True):
        assert np.sum(stored["confusion"]) == 600 and stored["confusion"][0][0] == round(3 * row.tn)
        assert [batch["rows"] for batch in stored["batches"]] == [1, 256]
    assert np.sum(run.details["models"][-1]["map"]["rows"]) == run.results.n_train[0]


def test_the_chart_of_kept_features_knows_chance_by_description_and_not_by_label(time_once):
    select = {"random-forest-top": "list:bytes,rate", "lottery": "random:k=4"}
    run = gpu_ids.bench(planted(), select=select, models="naive-bayes", folds=2, repeats=1)
    shares = kept_shares(split_by_backend([run])[0])
    assert sorted(shares.index) == ["bytes", "rate"]
    assert list(shares) == list(select) and (shares["random-forest-top"] == 1).all()


@pytest.mark.parametrize(
    ("name", "held_equal", "rule"),
    [
        ("run-0.1.0", "thresholds", "points of false positives, by 95% intervals."),
        ("run-1-searched", "false alarms", "with one-sided 95% confidence."),
    ],
)
def test_an_old_run_is_described_by_its_own_rule_even_once_saved_again(
    name, held_equal, rule, tmp_path, no_charts
):
    saved = gpu_ids.load_run(ROOT / "tests/stored" / name).save(tmp_path / "copy")
    gpu_ids.write_report(saved)
    assert rule in (saved / "methods.md").read_text()
    summary = (saved / "summary.md").read_text()
    assert f"recall at equal {held_equal}," in summary and "No class is measured" not in summary
    assert not re.search(r"\bnan\b", summary)


def test_a_run_of_the_first_release_opens_whole_and_beside_a_new_one(cli, folder):
    old = ROOT / "tests/stored/run-0.1.0"
    run = gpu_ids.load_run(old)
    for name in ("results", "summary", "per_class"):
        stored = pd.read_csv(old / f"{name}.csv")
        pd.testing.assert_frame_equal(getattr(run, name)[list(stored)], stored, check_dtype=False)
    assert cli("report", old, "--out", "alone")[0] == 0
    page = Path("alone/report.html").read_text()
    assert "synthetic" in page and "has no details.json" in page and "Fwd Pkt Len Mean" in page
    assert cli("report", old, folder)[0] == 0
    page = Path("comparison/report.html").read_text()
    assert "run-0.1.0: These flows are synthetic" in page
    assert (
        "Time, run-0.1.0: cpu" in page and "Time, run: sklearn" in page and "like for like" in page
    )


@pytest.mark.parametrize(
    ("file", "change", "said"),
    [
        ("run.json", ('"format_version": 1', '"format_version": 9'), "Upgrade gpu-ids"),
        ("run.json", ("{", "["), "no readable run.json"),
        ("run.json", ('"finished"', '"running"'), "--resume"),
        ("summary.csv", ("verdict", "verdigris"), "missing or damaged"),
    ],
)
def test_a_folder_that_cannot_be_read_is_refused(cli, file, change, said):
    shutil.copytree(ROOT / "tests/stored/run-0.1.0", "run")
    Path("run", file).write_text(Path("run", file).read_text().replace(*change))
    status, _, error = cli("report", "run")
    assert status == 2 and said in error


def test_the_answer_passes_over_subsets_that_lose_an_attack_or_suit_a_poor_model(time_once):
    select = ["list:bytes,rate", "list:bytes,rate,beacon", "list:noise0"]
    options = {"models": ["majority", "random-forest:trees=20"], "holdout": 0.5, "repeats": 3}
    flows = with_a_rare_attack()
    answer = answer_of(split_by_backend([gpu_ids.bench(flows, select=select, **options)])[0])
    assert answer.headline == "Use a random forest (trees = 20) on these 3 features (of 5)."
    answer = answer_of(split_by_backend([gpu_ids.bench(flows, select=select[::2], **options)])[0])
    assert answer.headline.endswith(
        "on all 5 features: these flows do not show that fewer are as good."
    )
    lines = dict(answer.lines())
    assert "0 of the 10 =worm flows" in lines["Why not fewer"][1] and "Saves" not in lines


def test_the_command_repeats_the_run(cli):
    Path("flows.csv").rename("my $flows.csv")
    options = "--holdout 0.3 --repeats 2 --seed 4 --sample 500 --balance --drop noise0 --margin 0.1"
    cli(
        "bench",
        "my $flows.csv",
        "--select",
        "random:k=2/3",
        "--model",
        "kmeans",
        *options.split(),
        "--out",
        "a",
    )
    assert cli(*shlex.split(command(gpu_ids.load_run("a").facts))[1:], "--out", "b")[0] == 0
    first, second = map(gpu_ids.load_run, "ab")
    assert first.info["study"] == second.info["study"]
    pd.testing.assert_frame_equal(detection(first), detection(second))


@given(
    st.lists(st.tuples(st.integers(1, 6), st.integers(0, 6)), min_size=1, max_size=12, unique=True)
)
def test_the_pareto_front_is_what_nothing_beats(points):
    frame = pd.DataFrame(points, dtype=float)
    unbeaten = {
        p for p in points if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)
    }
    assert {points[i] for i in pareto_front(frame[0], frame[1])} == unbeaten


def test_the_curves_are_scikit_learns():
    rng = np.random.default_rng(0)
    attack = rng.random(3001) < 0.3
    scores = (rng.normal(size=3001) + attack).round(1)
    found = curves(attack, scores)
    fpr, tpr, _ = metrics.roc_curve(attack, scores)
    np.testing.assert_allclose(found["roc"], np.interp(FPR_POINTS, fpr, tpr))
    precision, recall, _ = metrics.precision_recall_curve(attack, scores)
    np.testing.assert_allclose(found["pr"], [precision[recall >= r][-1] for r in RECALL_POINTS])


def test_charts_drawn_in_several_processes_are_those_drawn_in_one(tmp_path):
    charts = [Chart(f"c{i}", "A line", lambda axes, i=i: axes.plot([0, i])) for i in range(4)]
    drawn = {}
    for threads in (1, 2):
        (folder := tmp_path / str(threads)).mkdir()
        with limit_threads(threads):
            inline = render_all(charts, folder)
        drawn[threads] = inline, {file.name: file.read_bytes() for file in folder.iterdir()}
    assert drawn[1] == drawn[2] and len(set(drawn[1][1].values())) == 8
