"""How soon the viewer's page shows a moved slider and a saved file, in Chromium: python benchmarks/viewer.py"""

import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import islice, product
from pathlib import Path

from common import machine, table

BROWSERS = {
    "chromium": shutil.which("chromium") or shutil.which("chromium-browser"),
    "firefox": shutil.which("firefox-esr") or shutil.which("firefox"),
}
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

# From the slider's event until the answer has changed and its frame is about to be painted.
_SLIDE = """value => new Promise(done => {
  const slider = document.querySelector("input[type=range]"), start = performance.now();
  const watcher = new MutationObserver(() => {
    watcher.disconnect();
    requestAnimationFrame(() => done(performance.now() - start));
  });
  watcher.observe(document.querySelector("#view .card"), {childList: true});
  slider.value = value;
  slider.dispatchEvent(new Event("input"));
})"""


@contextmanager
def launched(name="chromium"):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        options = {"args": _FLAGS} if name == "chromium" else {"channel": "moz-firefox"}  # That drives a stock Firefox.
        yield getattr(playwright, name).launch(executable_path=BROWSERS[name], **options)


@contextmanager
def viewer(*arguments):
    """The running command, and the address that it printed."""
    command = [sys.executable, "-m", "fuzzylang", "view", "--no-browser", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    # A background job ignores Ctrl-C, and its children would inherit that.
    with subprocess.Popen(command, **pipes, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(10)
            finally:
                process.kill()


def rule_base(rules, inputs=3, label="R"):
    """Illustrative rules on five learned triangles for each variable, three clauses to a rule."""
    words = "abcde"
    lines = [f"INPUT x{k} IN [0, 10] TERMS {', '.join(words)}" for k in range(inputs)]
    lines.append(f"OUTPUT y IN [0, 100] TERMS {', '.join(words)}")
    for n, places in enumerate(islice((p for _ in range(rules) for p in product(range(5), repeat=3)), 0, 2 * rules, 2)):
        condition = " AND ".join(f"x{(n + k) % inputs} IS {words[place]}" for k, place in enumerate(places))
        lines.append(f"{label}{n}: IF {condition} THEN y IS {words[sum(places) // 3]}")
    return "\n".join(lines) + "\n"


def _timings(browser, path, rules, inputs):
    path.write_text(rule_base(rules, inputs))
    with viewer(path) as (_, address):
        page = browser.new_page()
        page.goto(address)
        page.wait_for_selector(".rule")
        slides = [page.evaluate(_SLIDE, k * 0.37 % 10) for k in range(1, 61)]
        saves = []
        for k in range(10):
            time.sleep(0.023 * k)  # So that saves fall at every phase of the page's polling.
            start = time.perf_counter()
            path.write_text(rule_base(rules, inputs, f"V{k}_"))
            page.evaluate(
                """label => new Promise(done => (function look() {
                  document.querySelector(".rule .label")?.textContent.startsWith(label) ? done() : setTimeout(look, 5);
                })())""",
                f"V{k}_",
            )
            saves.append(1000 * (time.perf_counter() - start))
        page.close()
    return slides, saves


def responses():
    headers = "Model", "Slider, median ms", "Slowest", "Save, median ms", "Slowest"
    row = table("The viewer, from the event to the page", *headers)
    with tempfile.TemporaryDirectory() as folder, launched() as browser:
        for rules, inputs in ((50, 3), (500, 30)):
            times = _timings(browser, Path(folder) / "rules.fbl", rules, inputs)
            row(
                f"{rules} rules, {inputs} inputs",
                *(f"{f(each):.0f}" for each in times for f in (statistics.median, max)),
            )


if __name__ == "__main__":
    print(machine())
    responses()
