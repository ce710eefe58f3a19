"""The page in a real browser."""

import re

import pytest

from benchmarks.scaling import chain
from nntool.api import BudgetError, NNGraph
from tests.reports.browser import Tab
from tests.reports.drivers import Chromium
from tests.support import IMAGES, KEYWORDS, MODEL

NAMES = [
    "<script>window.hit=1</script>",
    "</script><img src=x onerror=window.hit=1>",
    "\"' onmouseover=window.hit=1 x='",
    "</title></svg><b id=hit>",
    "{{ 7*7 }} &amp; <!--",
    "层_слой_طبقة",
    "`qtune <i id=hit>`",
    "__proto__",
    "layer-0",
]


@pytest.fixture
def tab(driver):
    return Tab(driver, 1280)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Between them they have every view. The refused one has samples, yet needs no C compiler."""
    folder = tmp_path_factory.mktemp("pages")
    G = NNGraph.load_graph(MODEL)
    report = G.write_report(folder / "plain.html")
    G.name = "</title><script>window.hit=1</script>\n\u202e\udcff"  # as a file's may be
    for layer, name in zip(report.layers, NAMES, strict=True):
        G.rename(G[layer.name], name)
    with pytest.raises(BudgetError):
        G.write_report(folder / "names.html", IMAGES[0], l2=500)
    return folder


@pytest.mark.parametrize(("name", "width"), [("plain.html", 1280), ("names.html", 360)])
def test_it_loads_alone_without_complaint_and_fits_the_window(tab, pages, name, width):
    tab.width = width
    tab.open(pages / name)
    # Firefox tells of no request for a file.
    requests = [url for url in tab.driver.requests if not url.startswith("data:")]
    assert requests == ([(pages / name).as_uri()] if isinstance(tab.driver, Chromium) else [])
    assert tab.driver.complaints == []
    assert tab.each(".zoom"), "the script ran"
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_a_tab_is_read_only_between_frames(tab, tmp_path):
    """The report writes its labels in a resize observer, which runs later in a frame than animation callbacks do."""
    (tmp_path / "moving.html").write_text("""<!doctype html><hr id=rule><script>
        let isDrawing = false, frames = 0;
        new ResizeObserver(() => (isDrawing = false)).observe(rule);
        (function move() {
          isDrawing = true;
          rule.style.width = `${++frames}px`;
          requestAnimationFrame(move);
        })();
    </script>""")
    tab.open(tmp_path / "moving.html")
    assert tab.evaluate("isDrawing") is False


def test_a_click_selects_a_layer_in_every_view(tab, pages):
    tab.open(pages / "names.html")
    tab.click('#graph [data-key="layer-2"]')
    views = tab.each(".selected", "e.closest('section')?.id")
    assert {"graph", "speed", "memory", "transfers", "accuracy"} <= set(views)
    assert tab.each("tr.selected th") == tab.each("#selection h2") * 3 == [NAMES[2]] * 3
    assert "MACs 100,352" in tab.each("#selection")[0]
    tab.click('#speed .column[data-key="layer-0"]')
    assert tab.each("tr.selected th") == [NAMES[0]] * 3
    tab.press("Escape")
    assert (tab.each(".selected"), tab.each("#selection", "e.hidden"), tab.driver.complaints) == ([], [True], [])


@pytest.fixture(scope="module")
def long_chain(tmp_path_factory):
    path = tmp_path_factory.mktemp("chain") / "chain.html"
    return path, NNGraph.load_graph(chain(75)).write_report(path)


def test_300_nodes_fit_the_window_and_the_last_can_be_selected(tab, long_chain):
    path, report = long_chain
    tab.open(path)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 1280
    assert len(tab.each("#speed .column")) == len(report.layers) == 300
    tab.click('#graph [data-key="layer-299"]')
    assert (tab.each("#selection h2"), tab.driver.complaints) == ([report.layers[-1].name], [])


def test_hover_sort_and_zoom(tab, pages):
    tab.open(pages / "plain.html")
    tab.hover("#l2 .constants")
    assert tab.each("#tip", "e.checkVisibility() && e.textContent") == [
        "weights and tables\nlinked constants, 26,512 bytes at 784"
    ]

    def macs():
        return tab.each("#layers td:nth-child(6)", "Number(e.textContent.replaceAll(',', ''))")

    in_order = macs()
    for expected in (sorted(in_order, reverse=True), sorted(in_order), in_order):
        tab.click("#layers th:nth-child(6) button")
        assert macs() == expected

    for view in ("#graph", "#l2"):
        before = tab.each(f"{view} svg", "e.getBoundingClientRect().width")
        tab.click(f'{view} [aria-label="Zoom in"]')
        after = tab.each(f"{view} svg", "e.getBoundingClientRect().width")
        assert after == pytest.approx([2**0.5 * width for width in before], abs=1)
    assert tab.driver.complaints == []


def test_names_stay_text(tab, pages):
    # The page's policy would stop an injected script, and so hide that a name had become one.
    unguarded, count = re.subn(
        rb'<meta http-equiv="Content-Security-Policy".*', b"", (pages / "names.html").read_bytes()
    )
    assert count == 1
    (pages / "unguarded.html").write_bytes(unguarded)
    tab.open(pages / "unguarded.html")
    assert tab.each("#layers tbody th") == tab.each("#steps tbody th") == NAMES
    for number, name in enumerate(NAMES):
        tab.click(f'#graph [data-key="layer-{number}"]')
        assert tab.each("#tip")[0].splitlines()[0] == tab.each("#selection h2")[0] == name
    assert tab.evaluate("document.title") == r"</title><script>window.hit=1</script>\n\u202e\xff: nntool report"
    assert tab.evaluate("typeof window.hit") == "undefined"
    assert tab.each("script, img, [onmouseover]", "e.localName") == ["script"]
    assert tab.driver.complaints == []


def test_it_reads_without_scripts(tab, pages):
    scriptless = re.sub(rb"<script>.*</script>", b"", (pages / "names.html").read_bytes(), flags=re.DOTALL)
    (pages / "scriptless.html").write_bytes(scriptless)
    tab.open(pages / "scriptless.html")
    assert tab.each("button") == []
    assert len(tab.each(".verdict")) == 3
    assert min(tab.each("svg, section > .rows", "e.getBoundingClientRect().height")) > 100
    assert all(tab.each(".block, .column, .strips g", "e.querySelector('title') !== null"))
    assert all(tab.each("a", "document.getElementById(e.hash.slice(1)) !== null"))


def test_the_features_are_shown_under_the_waveform_in_a_narrow_window(tab, tmp_path):
    G = NNGraph.load_graph(KEYWORDS / "keywords.onnx")
    G.audio("torchaudio:log-mel,rate=16k,fft=512,hop=320,bands=40,center=false")
    G.write_report(tmp_path / "sound.html", KEYWORDS / "sounds" / "yes.wav", on="python")
    tab.width = 360
    tab.open(tmp_path / "sound.html")
    assert tab.driver.complaints == []
    assert tab.each("#features img", "[e.naturalWidth, e.naturalHeight]") == [[49, 40]]
    waveform, picture = tab.each("#features svg, #features img", "e.getBoundingClientRect().toJSON()")
    assert waveform["left"] <= picture["left"] < picture["right"] <= waveform["right"] <= 360
    assert picture["width"] > 0.95 * waveform["width"]
