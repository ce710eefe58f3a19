"""What people do with the page, in each browser, in a wide window and in a narrow one."""

import re
from itertools import pairwise

import numpy as np
import pytest

from nntool.api import BudgetError
from tests.reports import daily_models

NODES = "#graph g[data-key]"
ROWS = "#layers tbody tr"


def numbers_in(text):
    return [float(number.replace(",", "")) for number in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text)]


def column(tab, heading):
    index = tab.each("#layers thead th").index(heading)
    return [numbers_in(text)[0] for text in tab.each(ROWS, f"e.cells[{index}].textContent")]


def estimate_of(report):
    return sum(layer.estimated_cycles for layer in report.layers)


def written(G, path, *samples, **options):
    return path, G.write_report(path, *samples, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pages")


@pytest.fixture(scope="module")
def pruned(folder):
    return written(daily_models.half_pruned(folder), folder / "pruned.html", np.zeros((1, 16, 16, 4), np.int8))


@pytest.fixture(scope="module")
def starved(folder):
    """Gives the refusal's page, the page of a run with the L1 that it advises, and reports with that and plenty."""
    G, sample = daily_models.wide_convolutions(folder), np.zeros((1, 16, 16, 32), np.int8)
    with pytest.raises(BudgetError) as refusal:
        G.write_report(folder / "refused.html", l1=100)
    path, report = written(G, folder / "starved.html", sample, l1=refusal.value.needed)
    return folder / "refused.html", path, report, G.write_report(folder / "roomy.html")


@pytest.fixture(scope="module")
def residuals(folder):
    return written(daily_models.inverted_residuals(folder), folder / "residuals.html")


@pytest.fixture(scope="module")
def dense(folder):
    return written(daily_models.tiny_dense_layers(folder), folder / "dense.html")


@pytest.fixture(scope="module")
def depth_first(folder):
    return written(daily_models.inverted_residuals(folder), folder / "depth_first.html", optimize="memory")


def test_the_table_adds_up_to_the_totals_and_skipped_channels_are_named(tab, pruned):
    path, report = pruned
    tab.open(path)
    in_model, computed = (256 * (9 * 4 * channels + channels * 16 + 9 * 16 * 8) for channels in (32, 16))
    assert sum(column(tab, "Cycles")) == numbers_in(tab.first("#slow .verdict", "legible(e)"))[0] == report.cycles
    assert (sum(column(tab, "Model's MACs")), sum(column(tab, "Computed MACs"))) == (in_model, computed)
    assert {in_model, computed} <= set(numbers_in(tab.first("header", "legible(e)")))
    assert "channels" in tab.first("#macs", "legible(e)")
    rates = {round(macs / report.cycles, 2) for macs in (in_model, computed)}
    assert {in_model, computed, *rates} <= set(numbers_in(tab.first("#slow", "legible(e)")))


def test_tiny_tiles_are_blamed_on_l1_and_the_refusal_gives_their_cost(tab, starved):
    refused, path, report, roomy = starved
    assert report.cycles > 5 * estimate_of(roomy)
    tab.open(path)
    reason = tab.first("#slow .reasons li", "legible(e)")
    assert "Tiny tiles" in reason
    assert re.search("[Mm]ore (L1|--l1)", reason)
    assert not re.search("short sums|smaller layer", tab.first("#slow"), re.IGNORECASE)
    tab.open(refused)
    assert estimate_of(report) in numbers_in(tab.first("#fit", "legible(e)"))


def test_the_layer_at_the_memory_peak_lists_its_live_tensors(tab, residuals):
    path, report = residuals
    tab.open(path)
    tab.click("#l2 h3 a")
    assert tab.first("#selection h2") == report.peak.step
    items = tab.each("#selection [data-level=l2] li", "[legible(all('b', e)[0]), legible(all('bdi', e)[0])]")
    live = {name: numbers_in(size)[0] for size, name in items}
    # The depthwise filter's input and output, and the block's input, which waits for the sum.
    expanded, filtered = (layer.name for layer in report.layers[:2])
    assert live.pop(expanded) == live.pop(filtered) == 32 * 32 * 64
    assert live.pop(report.inputs[0].name) == 32 * 32 * 16
    assert list(live) == ["weights and tables"]

    cause = "#selection [data-level=l2] .cause"
    assert report.memory["l2"] in numbers_in(tab.first(cause, "legible(e)"))
    assert report.peak.step in tab.each(f"{cause} a")
    for part in ("#selection [data-level=l2] li", cause):
        tab.point_on(part)
        assert tab.first(part, "box(e).height") >= 12


def test_tab_reaches_every_layer_and_focus_stays_in_sight(tab, residuals):
    path, report = residuals
    tab.open(path)
    tab.click(f"{NODES}[data-key=layer-0]")  # so that the panel is open throughout
    tab.first("nav a", "e.focus()")
    focus = """(e => ({
        text: e.outerHTML.slice(0, 80), seen: inSight(e),
        isLayer: !!e.closest('#layers tbody'), isLast: !!e.closest('aside')
    }))(document.activeElement)"""
    hidden, selected = [], []
    for _ in range(300):
        tab.press("Tab")
        stop = tab.evaluate(focus)
        hidden += [] if stop["seen"] else [stop["text"]]
        if stop["isLast"]:
            break
        if stop["isLayer"]:
            tab.press("Enter")
            selected.append(
                tab.evaluate("inSight(document.activeElement) && all('#layers .selected th')[0]?.textContent")
            )
    assert stop["isLast"]
    assert hidden == []
    assert selected == [layer.name for layer in report.layers]


def test_the_panel_leaves_the_last_rows_in_sight(tab, residuals):
    tab.open(residuals[0])
    for table in ("#layers", "#steps"):
        row = f"{table} tbody tr:last-child"
        tab.press("Escape")
        tab.first(row, "e.scrollIntoView({block: 'end'})")
        tab.click(f"{row} th")
        assert tab.first("#selection", "inSight(e)")
        assert all(tab.each(f"{row} > *", "inSight(e) || !e.textContent"))


def test_sorting_shows_the_new_first_row_and_goes_by_exact_values(tab, dense):
    path, report = dense
    rates = {layer.name: layer.macs / layer.estimated_cycles for layer in report.layers}
    assert len(set(rates.values())) > len({round(rate, 2) for rate in rates.values()}), "some differ only unrounded"
    tab.open(path)
    tab.click(f"{NODES}[data-key=layer-29]")
    heading = f"#layers thead th:nth-child({tab.each('#layers thead th').index('MACs a cycle') + 1}) button"
    for is_descending in (True, False):
        tab.click(heading)
        assert tab.first(f"{ROWS} th", "inSight(e)")
        assert [rates[name] for name in tab.each(f"{ROWS} th")] == sorted(rates.values(), reverse=is_descending)


def test_scrolling_or_escape_clears_the_tip(tab, residuals):
    tab.open(residuals[0])
    point = tab.hover("#l2 .constants")
    assert tab.first("#tip", "e.checkVisibility() && e.textContent").startswith("weights and tables")
    tab.press("Escape")
    assert not tab.first("#tip", "e.checkVisibility()")

    tab.driver.move(point[0] + 1, point[1])
    assert tab.first("#tip", "e.checkVisibility()")
    tab.wheel(point, down=-150)
    assert not tab.first("#tip", "e.checkVisibility() && e.textContent.startsWith('weights and tables')")


def test_escape_clears_the_layer_that_the_address_names(tab, residuals):
    path, report = residuals
    tab.open(path, "#layer-20")
    looks = "getComputedStyle(e).backgroundColor"
    tab.driver.move(0, 0)
    assert tab.first("#layer-20 th", "inSight(e) && e.textContent") == report.layers[20].name
    assert tab.first("#layer-20", looks) != tab.first("#layer-18", looks)
    tab.press("Escape")
    assert tab.first("#layer-20", looks) == tab.first("#layer-18", looks)
    assert tab.each(".selected") == []
    assert not tab.first("#selection", "e.checkVisibility()")


@pytest.mark.parametrize(("view", "part"), [("#graph", "g[data-key]"), ("#l2", ".block")], ids=["graph", "memory"])
def test_zoom_keeps_the_centre_never_shows_an_empty_box_and_resets(tab, residuals, view, part):
    def look():
        """Returns where each part is, from the middle of the box that scrolls, and whether any is in that box."""
        return tab.first(
            f"{view} :is(.pan, .strips)",
            f"""({{
                boxes: all('{part}', e).map(box).map(({{x, y, width, height}}) =>
                    [x - box(e).x - e.clientWidth / 2, y - box(e).y - e.clientHeight / 2, width, height]),
                top: -e.clientHeight / 2,
                shown: all('{part}', e).map(p => clipped(p, box(p), false)).some(r => r.width > 2 && r.height > 2),
            }})""",
        )

    tab.open(residuals[0])
    sights = [look()]
    for _ in range(9):
        tab.click(f"{view} [aria-label='Zoom in']")
        sights.append(look())
    assert all(sight["shown"] for sight in sights)
    first, last = (np.array(sight["boxes"]) for sight in (sights[0], sights[-1]))
    assert (last[:, 2] > 1.9 * first[:, 2]).all()
    for earlier, later in pairwise(sights):
        before, after = np.array(earlier["boxes"]), np.array(later["boxes"])
        # Follow the middle of the box or, if nothing is drawn there, the nearest point where something is.
        points = np.clip(0, before[:, :2], before[:, :2] + before[:, 2:])
        nearest = np.hypot(*points.T).argmin()
        shares = (points[nearest] - before[nearest, :2]) / before[nearest, 2:]
        across, down = abs(after[nearest, :2] + shares * after[nearest, 2:] - points[nearest])
        assert across <= 12
        # A map first sheds the empty room between its peak and its budget.
        assert down <= 12 or (view == "#l2" and before[:, 1].min() > earlier["top"])
    assert last[:, 1].min() < sights[-1]["top"] or view == "#graph"

    tab.click(f"{view} [aria-label='Reset zoom']")
    assert np.array(look()["boxes"])[:, 2:] == pytest.approx(first[:, 2:], abs=0.5)


def test_labels_appear_as_the_memory_map_grows(tab, residuals):
    def named(selector):
        return tab.each(f"#l2 {selector}", "e.checkVisibility({visibilityProperty: true}) && legible(e)")

    tab.open(residuals[0])
    columns = sum(map(bool, named(".names bdi")))
    for _ in range(9):
        tab.click("#l2 [aria-label='Zoom in']")
    assert sum(map(bool, named(".names bdi"))) >= 2 * columns > 0
    # A block that is partly in a narrow window has room only for its size.
    label = r"Conv_\d\s65,536" if tab.width == 1280 else "65,536"
    assert re.search(label, " ".join(tab.each("#l2 .labels span", "clipped(e).width > 0 ? legible(e) : ''")))


@pytest.mark.parametrize("page", ["residuals", "depth_first"])
def test_long_names_differ_and_figures_are_whole(tab, page, request):
    path, report = request.getfixturevalue(page)
    tab.open(path)
    labels = tab.each(NODES, "legible(all('text', e)[0])")
    assert len(set(labels)) == len(labels) >= 32
    assert all(tab.each(NODES, "all('text', e).every(text => box(text).width <= box(all('rect', e)[0]).width)"))
    assert len(set(tab.each(f"{ROWS} th", "legible(e)"))) == len(report.layers)

    tab.click(f"{NODES}[data-key|=layer-0]")
    assert tab.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    figures = "#layers td, #steps td, .verdict, .meter span, .reasons b, .mark span, #selection :is(span, b)"
    is_cut = "legible(e) !== e.textContent.trim() || clipped(e, box(e), false).width < box(e).width - 1"
    assert [text for text in tab.each(figures, f"({is_cut}) && e.textContent.trim()") if text] == []


def test_printing_gives_every_row_and_figure(tab, residuals):
    path, report = residuals
    tab.open(path)
    rows = tab.each("#layers tbody tr, #steps tbody tr", "[...e.cells].map(cell => cell.textContent)")
    tab.click(f"{NODES}[data-key=layer-31]")
    printed = "".join("".join(tab.printed_lines()).split())
    assert len(rows) == 2 * len(report.layers)
    for cells in rows:
        # A card has a heading before each figure.
        assert re.search(
            r"\D{0,30}(?:[12]\D{0,30}){0,2}".join(re.escape("".join(cell.split())) for cell in cells), printed
        ), cells


def test_each_node_of_a_depth_first_step_can_be_selected(tab, depth_first):
    path, report = depth_first
    assert report.layers[0].operator == "depth_first"
    tab.open(path)
    for part in range(3):
        node = f"#graph .shared[data-tip*='features.0/'][data-tip*='Conv_{part}']"
        tab.click(node)
        assert tab.first(node, "e.matches('.selected') && inSight(e)")
        assert tab.each("#layers .selected th") == [report.layers[0].name]
        assert re.fullmatch(
            rf"[^.]*\.0/[^.]*Conv_{part}", tab.first("#selection :is(h2, b)", "inSight(e) && legible(e)")
        )
