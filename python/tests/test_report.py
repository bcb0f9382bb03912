"""The page of `inspect`: its figures against NumPy, and its layout in a browser."""

import base64
import collections
import html.parser
import io
import pickle
import shutil
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from PIL import Image
from records import example, frame, numbered, write
from test_cli import run

import shardframe as sf

HOSTILE = '<script>alert("x")</script><img src=x onerror=y>{{ 7 * 7 }}'
SCRIPTS = ["हिन्दी में", "ที่นี่", "مَرْحَبًا", "👩‍👩‍👧 ❤️", "it's"]


class Page(html.parser.HTMLParser):
    """The page as a tree, which it is only if every element is closed."""

    def __init__(self, text):
        super().__init__()
        self.builder, self.source = ElementTree.TreeBuilder(), text
        self.feed(f"<root>{text}</root>")
        self.root = self.builder.close()
        self.text = "".join(self.root.itertext())

    def handle_starttag(self, tag, attributes):
        self.builder.start(tag, dict(attributes))
        if tag in ("img", "meta"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        self.builder.end(tag)

    def handle_data(self, data):
        self.builder.data(data)

    def card(self, name):
        [card] = [it for it in self.root.iter("section") if next(it.find("h4").itertext()) == name]
        return card

    def pictures(self):
        def opened(figure):
            return Image.open(io.BytesIO(base64.b64decode(figure.find(".//img").get("src").split(",")[1])))

        row = lambda figure: int(figure.find(".//img").get("alt").removeprefix("row "))  # noqa: E731
        return [(row(it), np.array(opened(it)), it.findtext("figcaption")) for it in self.root.iter("figure")]


def page_of(source, **options):
    return Page(sf.inspect(source, **options).to_html())


def of_class(element, name):
    return element.findall(f".//*[@class='{name}']")


def facts(card):
    return card.findtext("p/small").split(" · ")


def classes(card):
    return {it.findtext("bdi").strip('"'): int(it.findtext("small").replace(",", "")) for it in of_class(card, "class")}


def assert_histogram(card, measure, values):
    [plot] = [it for it in of_class(card, "plot") if of_class(it, "measure")[0].text == measure]
    finite = values[np.isfinite(values)]
    assert [values.dtype.type(of_class(plot, end)[0].text) for end in ["least", "greatest"]] == [
        finite.min(),
        finite.max(),
    ]
    bars = [bar.get("title").replace(",", "").replace(":", "").split() for bar in of_class(plot, "bars")[0]]
    edges = [float(bars[0][0]), *(float(bar[3]) for bar in bars)]
    assert [int(bar[4]) for bar in bars] == np.histogram(finite.astype("f8"), edges)[0].tolist()
    assert sum(int(bar[4]) for bar in bars) == finite.size


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()


@pytest.mark.parametrize("seed", range(8))
def test_histograms_are_exact(tmp_path, seed):
    rng, width = np.random.default_rng(seed), [3, 7][seed % 2]
    # Later files widen the range, in either direction.
    scales = np.sort(10.0 ** rng.integers(-30, 30, 4)).repeat(2500)[:, None]
    vectors = (rng.normal(rng.integers(-3, 3), 1, (10_000, width)) * scales * np.arange(1, width + 1)).astype("f4")
    vectors[rng.integers(10_000, size=5), 1], vectors[77, 0] = np.nan, -np.inf
    whole = rng.integers(-(2 ** (8 * seed + 6)), 2 ** (8 * seed + 6), 10_000)
    lengths = rng.integers(1, 90, 10_000)
    rows = pl.DataFrame({"v": vectors.tolist(), "n": whole, "l": lengths}, schema_overrides={"v": pl.List(pl.Float32)})
    rows = rows.with_columns(l=pl.int_ranges("l"), gaps=pl.when(pl.col("l") > 9).then("n"))
    sf.write_tfrecord(rows, tmp_path / "a@4")
    page = page_of(tmp_path)
    assert_histogram(page.card("v"), "value", vectors.ravel())
    for axis in range(width):
        assert_histogram(page.card("v"), f"value at index {axis}", vectors[:, axis])
    assert facts(page.card("v")) == ["0 nulls", f"{np.isnan(vectors).sum()} NaN, 1 infinite", f"length {width}"]
    assert_histogram(page.card("n"), "value", whole)
    assert_histogram(page.card("l"), "length", lengths)
    assert facts(page.card("gaps"))[0] == f"{(lengths <= 9).sum():,} nulls"


def test_extreme_values(tmp_path):
    columns = {
        "huge": [-1.7e308, 5e-324, -5e-324, 1.7e308],
        "tiny": [5e-324] * 4,
        "nan": [np.nan] * 4,
        "zero": [0.0] * 4,
    }
    np.savez(tmp_path / "a.npz", **columns, time=np.arange(4).astype("M8[D]"), flag=[True] * 4, complex=[1j] * 4)
    page = page_of(tmp_path / "a.npz")
    assert [it.text for it in of_class(page.card("huge"), "x")[0]] == ["-1.7e308", "value", "1.7e308"]
    assert [it.text for it in of_class(page.card("time"), "x")[0]] == ["1970-01-01", "value", "1970-01-04"]
    assert "4 NaN, 0 infinite" in facts(page.card("nan")) and classes(page.card("flag")) == {"true": 4}


def test_every_class_of_a_sorted_file(tmp_path):
    labels = np.sort(np.random.default_rng(0).integers(0, 100, 30_000))
    names = [[f"class {label}", f"class {label // 2}"] for label in labels]
    sf.write_tfrecord(pl.DataFrame({"label": labels, "names": names}), tmp_path / "a.gz")
    page = page_of(tmp_path / "a.gz")
    assert classes(page.card("label")) == collections.Counter(map(str, labels))
    assert classes(page.card("names")) == collections.Counter(np.ravel(names))
    assert int(page.root.findall(".//details/summary")[-1].text.removeprefix("Row ").replace(",", "")) >= 20_000


def test_text_is_shown_as_it_is_written(tmp_path):
    texts = [f"{'x' * 300}\n{word}" for word in SCRIPTS[:3]]
    path = write(tmp_path / "a", [example({"long": text, "words": SCRIPTS[:4], "one": "it's"}) for text in texts])
    page = page_of(path)
    assert all(text in page.text for text in texts) and "3 distinct" in facts(page.card("long"))
    assert_histogram(page.card("long"), "characters", np.array(list(map(len, texts))))
    for shown in [page.text, run("head", path, "--full")[1]]:
        assert all(word in shown for word in SCRIPTS)


def test_data_stays_text(tmp_path):
    image, turned = png(np.zeros((1, 1), "u1")), "\u202egnp.exe"
    path = write(tmp_path / "<b>", [example({HOSTILE: HOSTILE, "image": image, "label": HOSTILE, turned: turned})] * 9)
    assert run("inspect", path, "--html", tmp_path / "a.html")[0] == 0
    for page in map(Page, [(tmp_path / "a.html").read_text("utf-8"), sf.inspect(path)._repr_html_()]):
        assert HOSTILE in page.text and "\u202e" not in page.text
        assert not {element.tag for element in page.root.iter()} & {"script", "b", "link"}
        assert {it.get("src") for it in page.root.iter("img")} == {
            f"data:image/png;base64,{base64.b64encode(image).decode()}"
        }
    assert "replace an input" in run("inspect", path, "--html", path)[2]
    assert pickle.loads(pickle.dumps(sf.inspect(path)))._repr_html_() is None


@pytest.mark.parametrize("form", ["grey", "colour", "float", "int64", "channels first"])
def test_pictures_of_unequal_members(tmp_path, form):
    pixels = np.random.default_rng(0).integers(0, 256, (50, 9, 12, 3)[: 3 if form == "grey" else 4], "u1")
    stored = {"float": pixels / 255, "int64": pixels.astype(int), "channels first": np.moveaxis(pixels, -1, 1)}
    stored = stored.get(form, pixels)
    np.savez(tmp_path / "a.npz", x_train=stored, y_train=range(50), x_test=stored[:20], y_test=range(20), rate=0.1)
    page = page_of(tmp_path / "a.npz")
    pictures = page.pictures()
    assert "no chart" not in page.text
    assert len(pictures) == 24 and max(row for row, *_ in pictures) > 44
    assert all(np.array_equal(shown, pixels[row]) and caption == str(row) for row, shown, caption in pictures)


def test_large_pictures_stay_spread(tmp_path):
    image = png(np.random.default_rng(0).integers(0, 256, (1500, 1500), "u1"))
    page = page_of(write(tmp_path / "a", [example({"image": image})] * 12))
    assert [row for row, *_ in page.pictures()] == [0, 4, 8] and "Some are left out" in page.text


def test_a_sparse_matrix_and_hive_keys(tmp_path):
    sparse = pytest.importorskip("scipy.sparse")
    sparse.save_npz(tmp_path / "a.npz", sparse.csr_matrix([[0, 7], [7, 8]]))
    assert classes(page_of(tmp_path / "a.npz").card("value")) == {"7": 2, "8": 1}
    sf.write_tfrecord({"day": ["a", "b"], "n": [1, 1], "m": [2, 2]}, tmp_path / "hive", partition_by="day")
    assert classes(page_of(tmp_path / "hive", columns=["day", "n"]).card("n")) == {"1": 2}
    assert run("inspect", tmp_path / "hive", "--html", "-")[1].startswith("<!doctype html>")


def test_runs_of_several_logdirs_hold_no_path(tmp_path):
    logdirs = [tmp_path / "private/one/logs", tmp_path / "two/logs"]
    for logdir in logdirs:
        sf.write_events({"step": [0], "tag": ["loss"], "value": [1.0]}, logdir)
    page = page_of(logdirs)
    assert [it.text for it in page.card("loss").iter("title")] == ["one/logs", "two/logs"]
    assert "private" not in page.source


def test_a_curve_for_each_tag_and_a_line_for_each_run(tmp_path):
    steps = np.arange(5000)
    loss = np.where(steps == 1234, 9.0, 0.25)
    parts = [
        pl.DataFrame({"step": steps, "value": loss * scale}).with_columns(run=pl.lit(run), tag=pl.lit(tag))
        for run, scale in [("a", 1), ("b", 2)]
        for tag in ["loss", "rate"]
    ]
    sf.write_events(pl.concat(parts), tmp_path)
    for card in map(page_of(tmp_path).card, ["loss", "rate"]):
        assert [it.text for axis in "yx" for it in of_class(card, axis)[0]] == ["18.0", "0.25", "0", "step", "4999"]
        lines = {line.findtext("title"): line.get("points").split() for line in card.iter("polyline")}
        assert sorted(lines) == ["a", "b"] and "24.7,0.0" in lines["b"] and len(lines["b"]) <= 400


def test_hundreds_of_features_and_columns(tmp_path):
    path = write(tmp_path / "a", [example({f"f{n}": n for n in range(700)})])
    assert len(list(page_of(path).root.iter("section"))) == 700
    assert len(list(page_of(path, columns=["f699", "f3"]).root.iter("section"))) == 2
    assert "f3" not in run("inspect", path, "--columns", "f699")[1]
    with pytest.raises(sf.SchemaError, match="did you mean"):
        sf.inspect(path, columns=["F699"])


def test_a_bad_feature_costs_only_its_chart(tmp_path):
    path = write(tmp_path / "a", [example({"n": 1, "mixed": 1}), example({"n": 2, "mixed": "x"})])
    page = page_of(path)
    assert classes(page.card("n")) == {"1": 1, "2": 1} and "mixed has no chart: " in page.text
    assert classes(page_of(path, schema_overrides={"mixed": pl.String}).card("mixed")) == {"1": 1, "x": 1}

    np.savez(tmp_path / "a.npz", a=[1, 2], odd=np.array([1, "x"], object), z=[3, 3])
    with pytest.warns(sf.ShardframeWarning, match="odd"):
        page = page_of(tmp_path / "a.npz")
    assert classes(page.card("z")) == {"3": 2} and "odd has no chart" in page.text and tmp_path.name not in page.text


def test_skipped_damage_is_shown_without_a_local_path(tmp_path):
    damaged = bytearray(frame(numbered(0, 50)))
    damaged[200] ^= 1
    (tmp_path / "pets").mkdir()
    (tmp_path / "pets/a.tfrecord").write_bytes(damaged)
    with pytest.warns(sf.ShardframeWarning):
        page = page_of(tmp_path / "pets", on_corrupt="skip")
    assert "a.tfrecord" in of_class(page.root, "notice")[0].text and "49 rows" in page.text
    assert page.root.findtext(".//title") == "pets" and tmp_path.name not in page.source


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        # No name resolves, so neither a page nor the browser itself can reach a network.
        yield playwright.chromium.launch(executable_path=program, args=["--host-resolver-rules=MAP * ~NOTFOUND"])


def in_a_notebook(report):
    nbformat, nbconvert = pytest.importorskip("nbformat"), pytest.importorskip("nbconvert")
    output = nbformat.v4.new_output("display_data", {"text/html": report._repr_html_()})
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("sf.inspect(path)", outputs=[output])])
    return nbconvert.HTMLExporter().from_notebook_node(notebook)[0]


@pytest.mark.parametrize(("width", "show"), [(1280, sf.Report.to_html), (360, sf.Report.to_html), (900, in_a_notebook)])
def test_the_layout_in_a_browser(browser, tmp_path, width, show):
    box = {
        f"image/object/bbox/{side}": at for side, at in {"xmin": 0.25, "xmax": 0.75, "ymin": 0.5, "ymax": 0.6}.items()
    }
    rest = {"image/encoded": png(np.zeros((40, 80), "u1")), "image/object/class/text": "cat", "x" * 200: "y" * 500}
    report = sf.inspect(write(tmp_path / "a", [example(box | rest)] * 2))
    page, requests = browser.new_page(viewport={"width": width, "height": 700}, offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.set_content(show(report))
    assert show is in_a_notebook or all(url.startswith("data:") for url in requests)
    too_wide = "all => all.filter(it => it.getBoundingClientRect().right > innerWidth + 1).map(it => it.outerHTML)"
    assert page.locator(".shardframe *").evaluate_all(too_wide) == []
    assert page.locator("td").first.bounding_box()["width"] > 80
    image, drawn = (page.locator(name).first.bounding_box() for name in ["figure img", ".box"])
    shares = [(drawn["x"] - image["x"]) / image["width"], (drawn["y"] - image["y"]) / image["height"]]
    shares += [drawn[side] / image[side] for side in ["width", "height"]]
    assert shares == pytest.approx([0.25, 0.5, 0.5, 0.1], abs=0.01) and image["width"] / image[
        "height"
    ] == pytest.approx(2, 0.01)
    assert page.locator(".box").first.inner_text() == "cat"
