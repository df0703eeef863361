"""The viewer's server through an HTTP client, and its page in Chromium and Firefox."""

import json
import re
import signal
import socket
import sys
import time
import webbrowser
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx
import pytest
from conftest import ROOT
from playwright.sync_api import expect
from scipy import stats
from viewer import BROWSERS, launched, viewer

import fuzzylang

HOSTILE = "<img src=x onerror=alert(1)>"
FILES = {
    "words.fbl": f"""DATA "rows.csv"
        INPUT x IN [0, 10]
        TERM lo = ramp(4, 0)
        TERM "{HOSTILE}" = ramp(6, 10)
        OUTPUT y IN [0, 10]
        LIKELIHOOD y ~ normal(1)""",
    "rules.fbl": f'INCLUDE "words.fbl"\nRULES "table.csv"\nIF x IS "{HOSTILE}" THEN y IS 9',
    "steady.fbl": 'INCLUDE "words.fbl"\ny = 2',
    "table.csv": "x,y\nlo,1\n",
    "rows.csv": "x,y\n1,1.5\n2,0.5\n9,8\n",
}


@pytest.fixture
def site(tmp_path_factory):
    """A viewer for each test, since one remembers its ranking."""
    folder = tmp_path_factory.mktemp("viewed")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    with viewer(folder) as (process, address), httpx.Client(base_url=address, trust_env=False) as client:

        def ask(name, **question):
            return client.post(f"ask/{name}", json=question).raise_for_status().json()

        yield SimpleNamespace(folder=folder, address=address, client=client, ask=ask)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=10)[1]
    assert sorted(file.name for file in folder.iterdir()) == sorted(FILES)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    if not BROWSERS[request.param]:
        pytest.skip(f"{request.param} is not on PATH")
    with launched(request.param) as running:
        yield running


@contextmanager
def opened(browser, address):
    """A page in a locale with decimal commas. It must log no error, and ask nothing of any other address."""
    page, faults = browser.new_page(locale="de-DE"), []
    page.on("pageerror", lambda fault: faults.append(fault))
    page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
    page.on("request", lambda sent: None if sent.url.startswith(address) else faults.append(sent.url))
    page.goto(address)
    yield page
    page.close()
    assert not faults


@pytest.fixture
def page(site, browser):
    with opened(browser, site.address) as page:
        yield page


@pytest.fixture
def visit(browser, write, tmp_path):
    """Write some files, and open a viewer of their folder."""
    with ExitStack() as stack:

        def start(files, *options):
            for name, text in files.items():
                write(name, text)
            return stack.enter_context(opened(browser, stack.enter_context(viewer(tmp_path, *options))[1]))

        yield start


def test_only_its_own_page_is_answered(site):
    place, client = urlsplit(site.address), site.client
    assert place.hostname == "127.0.0.1"
    policy = client.get("").raise_for_status().headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    for path in ("/", "/main.js", "/ask/state", f"{place.path[:-2]}/", "/é/"):
        assert client.get(f"http://{place.netloc}{path}").status_code == 403
    for headers in ({"Host": "other.invalid"}, {"Origin": "http://other.invalid"}, {"Origin": "null"}):
        assert client.post("ask/state", json={}, headers=headers).status_code == 403
    for path in ("rules.fbl", "rows.csv", "..%2Froutes.py", "%2e%2e/routes.py", "ask/compare"):
        assert client.get(path).status_code in (404, 405)


def test_malformed_requests_are_refused(site):
    for content in (b"", b"[]", b"\xff", b"{", b"[" * 100_000, b" " * 2**21):
        assert site.client.post("ask/case", content=content).status_code in (400, 413)
    good = {"model": "rules", "cells": {"x": 1}, "axes": [{"key": "x", "values": [1]}], "number": 2, "file": 0}
    cells = [{}, [], {"x": [1]}, {"x": {}}, {"x": 10**400}]
    axes = [[], [1], [{"key": "x", "values": []}], [{"key": "x", "values": [0] * 20_000}], [{"key": [], "values": [1]}]]
    wrong = [("case", {"cells": each}) for each in cells] + [("map", {"axes": each}) for each in axes]
    wrong += [("map", {key: value}) for key in ("model", "rival", "output", "word") for value in ("../rows.csv", 3)]
    for name, change in [*wrong, ("row", {"number": "2"}), ("beliefs", {"model": None})]:
        assert site.ask(name, **good)
        assert site.client.post(f"ask/{name}", json=good | change).status_code == 400, change


def test_saves_are_followed_and_mistakes_keep_the_last_good_model(site):
    def after(name, text):
        (site.folder / name).write_text(text)
        state = site.ask("state")
        return state, site.ask("case", model="rules", cells={"x": 0})["rules"]["answers"][0]["value"]

    assert after("table.csv", "x,y\nlo,3\n")[1] == 3
    assert after("words.fbl", FILES["words.fbl"].replace("ramp(4, 0)", "ramp(0, 4)"))[1] == 5
    assert after("rows.csv", "x,y\n1,1\n")[0]["models"][0]["data"]["rows"] == 1
    state, value = after("table.csv", "x,y\nlow,4\n")
    assert (value, [model["is_old"] for model in state["models"]]) == (5, [True, False])
    assert state["errors"][0]["place"].endswith("table.csv, cell A2")
    assert "models" not in site.ask("state", version=state["version"])
    assert after("table.csv", "x,y\n< 1,4\n")[0]["errors"] == []
    assert len(after("new.fbl", FILES["steady.fbl"])[0]["models"]) == 3
    (site.folder / "new.fbl").unlink()
    assert len(site.ask("state")["models"]) == 2


def test_the_page_by_keyboard_and_in_a_narrow_window(site, page):
    page.set_viewport_size({"width": 380, "height": 700})
    headline, row = page.locator(".headline"), page.get_by_label("Or a data row")
    page.get_by_role("slider").press("End")
    expect(headline).to_have_text("9")
    expect(page.locator(".rule").last).to_contain_text(f"x IS {HOSTILE} 1.00")
    expect(page.get_by_role("row", name="steady")).to_contain_text("2")
    row.fill("3")
    row.press("Enter")
    expect(page.locator("#controls")).to_contain_text("In row 3, y was 0.5.")
    expect(headline).to_have_text("1")
    page.locator("#tab-case").focus()
    for text in (f"x is {HOSTILE}", "No rule fires on 20% of this map", "Compare 2 models", "The rules combined"):
        page.keyboard.press("ArrowRight")
        expect(page.locator("#view")).to_contain_text(text)
        assert page.evaluate("[document.documentElement.scrollWidth <= 380, document.images.length]") == [True, 1]
    page.locator("#tab-map").click()
    page.locator(".map").press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator("#field-0")).to_have_value("5.05")
    expect(page.locator("#view")).to_contain_text("No rule fires here")


def test_the_page_follows_edits_and_compares(site, page):
    (site.folder / "rules.fbl").write_text('INCLUDE "words.fbl"\nIF x IS low THEN y IS 4')
    expect(page.get_by_role("alert")).to_contain_text("rules.fbl:2:9")
    expect(page.locator(".headline")).to_have_text("1")
    (site.folder / "rules.fbl").write_text('INCLUDE "words.fbl"\ny = 4')
    expect(page.locator(".headline")).to_have_text("4")
    expect(page.get_by_role("alert")).to_have_text("")
    page.locator("#tab-compare").click()
    page.get_by_role("button", name="Compare 2 models").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#view")).to_contain_text("cancelled")
    page.get_by_role("button", name="Compare 2 models").click()
    exact = stats.norm(4, 1).logpdf([1.5, 0.5, 8]).sum()
    expect(page.get_by_role("row", name="rules")).to_contain_text(f"{exact:.2f}", timeout=300_000)
    expect(page.locator("#basis")).to_contain_text("Fitted to 3 rows")
    site.ask("cancel")  # The baselines of the sharper ranking would only add time.
    (site.folder / "steady.fbl").write_text('INCLUDE "words.fbl"\ny = 3')
    expect(page.locator("#view")).to_contain_text("Out of date")
    assert [model["is_fitted"] for model in site.ask("state")["models"]] == [True, False]
    (site.folder / "steady.fbl").write_text(FILES["steady.fbl"])
    expect(page.locator("#view")).not_to_contain_text("Out of date")


GAPS = {
    "a.fbl": """DATA "d.csv"
        INPUT sun IN [0, 400]
        OUTPUT y IN [0, 1000]
        IF sun IS MISSING THEN y IS 7
        IF sun >= 0 THEN y IS 2 * sun""",
    "b.fbl": 'DATA "d.csv"\nINPUT rain IN [0, 1]\nOUTPUT y IN [0, 1000]\ny = 100 * rain',
    "idle.fbl": "INPUT sun IN [0, 400]\nOUTPUT y IN [0, 1000]\n# IF sun > 0 THEN y IS 1",
    "d.csv": "sun,rain,y\n10,0.5,10\n20,,30\n",
}


def test_the_case_lives_in_the_address(visit, write):
    page = visit(GAPS)
    sun, rain, row, headline = (page.locator(each) for each in ("#field-0", "#field-1", "#row", ".headline"))
    expect(page.locator("#passed-over")).to_contain_text("idle has no rules")
    for typed, answer in (("340", "680"), ("", "7"), ("8,5", "17")):
        sun.fill(typed)
        expect(headline).to_have_text(answer)
    rain.fill("0.5")
    rain.press("ArrowUp")
    expect(rain).to_have_value("0.505")
    page.wait_for_url("**rain=0.505")
    page.reload()
    expect(headline).to_have_text("17")
    for number, wetness in (("2", "0.5"), ("3", "")):
        row.fill(number)
        row.press("Enter")
        expect(rain).to_have_value(wetness)
    expect(page.get_by_role("row", name="No answer: rain has no value")).to_be_visible()
    write("d.csv", GAPS["d.csv"].replace("30", "700"))
    expect(page.get_by_role("row", name="Observed")).to_contain_text("700")
    page.evaluate("history.back()")
    expect(headline).to_have_text("20")
    sun.fill("1,000")
    expect(page.locator("#view")).to_contain_text("sun must be a number")
    expect(row).to_have_value("")
    row.fill("9")
    row.press("Enter")
    expect(page.locator("#controls")).to_contain_text("The data have no row 9.")
    expect(headline).to_have_count(0)


def test_a_tariff_at_half_a_screen(visit, tmp_path):
    rules = """INPUT age IN [18, 90]\nINPUT years\nDERIVED points\nIF age < 30 THEN points RISES BY 2
        OUTPUT claims ADJUSTS 0.5\nyoung: IF points > 1 THEN claims RISES BY 40%
        LIKELIHOOD claims ~ poisson(years)\nEXPECT claims RISES WITH age"""
    files = {"t.fbl": rules, "one.csv": "age,years,claims\n50,1,0\n", "two.csv": "age,years,claims\n20,2,3\n"}
    page = visit(files, "--data", tmp_path / "one.csv", "--data", tmp_path / "two.csv")
    page.set_viewport_size({"width": 680, "height": 500})
    page.get_by_label("The row's file").select_option("two.csv")
    page.locator("#row").press("ArrowUp")
    expect(page.locator("#controls")).to_contain_text("In row 2 of two.csv, claims was 3.")
    expect(page.locator(".pinned")).to_contain_text("Expected claims, for this case's years1.4")
    expect(page.locator(".pinned")).to_contain_text("points is 2.")
    expect(page.get_by_role("row", name="young")).to_contain_text("+40%0.7")
    page.get_by_role("button", name="Try that case").click(timeout=60_000)
    expect(page.locator("#field-0")).to_have_value("30")
    expect(page.locator(".headline")).to_be_in_viewport()
    expect(page.locator("#field-0")).to_be_in_viewport()
    page.locator("#field-1").fill("-1")
    expect(page.locator("#view")).to_contain_text("the exposure, years, must be 0 or more")


def test_noise_is_no_finding(visit, write):
    top = "INPUT x IN [0, 10]\nINPUT z IN [0, 10]\nOUTPUT y\n"
    page = visit({"a.fbl": f"{top}y = normal(0, 900) + normal(0, 900) * x * z", "b.fbl": f"{top}y = normal(0, 50) * z"})
    expect(page.locator(".headline")).to_have_text("0")
    page.locator("#tab-map").click()
    expect(page.locator("#view")).to_contain_text("a and b agree")
    assert (
        page.evaluate(
            "new Set([...document.querySelectorAll('.cells path')].map(e => e.getAttribute('fill-opacity'))).size"
        )
        == 1
    )
    page.locator(".map").press("ArrowRight")
    write("a.fbl", f"{top}y = x + z")
    expect(page.locator(".readout")).to_contain_text("Where x is 5.5 and z is 5, a says 10.5")
    write(
        "a.fbl",
        "INPUT x IN [0, 40] TERMS LO, MED, HI\nOUTPUT y IN [0, 9]\nIF x IS LO THEN y IS 1\nIF x IS HI THEN y IS 8",
    )
    expect(page.locator("#view")).to_contain_text(re.compile(r"No rule fires on \d+% of this map, for up to \d+%"))
    write("a.fbl", "INPUT x IN [0, 9]\nOUTPUT k CATEGORIES p, q\nIF x >= 0 THEN k IS p\nIF x >= 0 THEN k IS q")
    page.locator("#tab-case").click()
    expect(page.locator(".headline")).to_have_text("A tie: p or q")


def test_a_comparison_is_of_a_snapshot_and_outlasts_a_cancel(visit, write):
    shared = 'DATA "d.csv"\nINPUT x IN [0, 10]\nOUTPUT y IN [0, 3]\nIF x >= 0 THEN y IS ?'
    model = 'INCLUDE "shared.fbl"\nLIKELIHOOD y ~ poisson LINK log'
    page = visit({"shared.fbl": shared, "counts.fbl": model, "d.csv": "x,y\n1,4\n2,6\n3,5\n"}, "--precision", "0.1")
    expect(page.locator("#model option")).to_have_text(["counts"])
    page.locator("#tab-compare").click()
    page.get_by_role("button", name="Fit and compare").dblclick()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    write("counts.fbl", model.replace("poisson", "poison"))
    expect(page.get_by_role("row", name="(constant)")).to_be_visible(timeout=300_000)
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0, timeout=300_000)
    write("counts.fbl", model)
    expect(page.locator("#view")).not_to_contain_text(re.compile("Out of date|could not|Rough"))
    expect(page.get_by_role("row", name="counts")).to_contain_text("ties with baseline")
    page.get_by_role("button", name="Compare again").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#view")).to_contain_text("cancelled")
    expect(page.get_by_role("row", name="counts")).to_contain_text("ties with baseline")
    page.locator("#tab-case").click()
    expect(page.locator(".rule")).to_contain_text(re.compile(r"THEN y IS 1\.[56]"))
    page.locator("#tab-map").click()
    expect(page.locator(".map")).to_be_visible()


def test_the_browser_is_given_a_private_file_and_not_the_token(monkeypatch, capsys):
    seen = []

    def browse(address):
        path = Path(url2pathname(urlsplit(address).path))
        seen.extend([address, path, path.read_text(), path.parent.stat().st_mode & 0o077])
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(webbrowser, "open", browse)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        fuzzylang.view(fuzzylang.parse("OUTPUT y\ny = 1"))
    signal.signal(signal.SIGINT, previous)
    (address, path, text, others), served = seen, capsys.readouterr().out.splitlines()[0]
    assert (served.split("/")[-2] in address, served in text, others, path.exists()) == (False, True, 0, False)


def test_a_saved_ranking_is_shown_and_ctrl_c_ends_a_comparison():
    saved = next(ROOT.glob("tests/**/version3.fit"))
    expected = json.loads(json.dumps(fuzzylang.load_fit(saved).to_blocks()))
    with viewer(saved) as (process, address), httpx.Client(base_url=address, trust_env=False) as client:
        while (found := client.post("ask/state", json={}).json()["comparison"])["status"] == "running":
            time.sleep(0.1)
        assert (found["ranking"]["blocks"], found["ranking"]["is_rough"]) == (expected, False)
        rows = expected[1]["rows"][:2]
        assert [(row[0], round(float(row[1].split()[0]))) for row in rows] == [("line", -8), ("flat", -81)]
        client.post("ask/compare", json={})
        process.send_signal(signal.SIGINT)
        rest, said = process.communicate(timeout=10)
        assert (process.returncode, rest, said.splitlines()[1:]) == (130, "", ["Stopped."])


def test_what_stops_it_starting(monkeypatch, tmp_path):
    model = fuzzylang.parse("OUTPUT y\ny = 1")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(fuzzylang.FuzzylangError, match="it is in use"):
        fuzzylang.view(model, port=taken.getsockname()[1], browser=False)
    with pytest.raises(fuzzylang.FuzzylangError, match="there is no file"):
        fuzzylang.view(tmp_path / "absent.fbl", browser=False)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(fuzzylang.FuzzylangError, match=r"\.\[view\]"):
        fuzzylang.view(model, browser=False)
