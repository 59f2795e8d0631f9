"""Handouts, read as a browser would get them."""

import base64
import hashlib
import io
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from ctn_gui import cli
from ctn_gui.core.errors import InputError
from ctn_gui.core.records import Watcher
from ctn_gui.handout import page as handout
from ctn_gui.handout.playback import Playback, Stopped
from ctn_gui.lessons.opening import open_lesson

MARKUP = "</script><img src=x onerror=alert(1)>"
LESSON = """
title = "Mine MARKUP"
summary = "MARKUP"
side = 64

[[step]]
title = "Two ranks MARKUP"
text = "It has **{picture.values}** values. MARKUP"
equation = 'x = \\frac{a}{b} \\quad y < 1'
damage = { missing = { rate = 0.5 } }
sweep = "rank"
show = { by = "sweep" }
question = "Which wins?"
run.low = { label = "MARKUP", algorithm = "gd", rank = 1, iterations = 6 }
run.high = { label = "MARKUP", algorithm = "gd", rank = 3, iterations = 6 }
answer = [{ text = "Neither", right = "low.psnr > 99" }, { text = "One", right = "low.psnr < 99" }]
finding = [
    { text = "Rank 3 scores {high.psnr} dB." },
    { claim = "high.psnr > 99", text = "It is perfect.", otherwise = "It is not exact." },
]

[[step]]
title = "The pixel"
text = "Look."
recall = ["high"]
show = { page = "inspect", view = "cores", core = 2 }
""".replace("MARKUP", MARKUP)
ONE_STEP = """
title = "Short"
side = 64

[[step]]
title = "Fill"
text = "Look."
damage = { missing = { rate = 0.5 } }
run.ring = { algorithm = "gd", rank = 2, iterations = 10 }
"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source, self.elements, self.text = path.read_text("utf-8"), [], ""
        data, self.script = re.findall(r"<script[^>]*>(.*?)</script>", self.source, re.DOTALL)
        self.pieces, sliders = map(json.loads(data).get, ("pieces", "sliders"))
        self.sliders = [each["stills"] for each in sliders]
        self.feed(self.source + "".join(self.pieces))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    def labels(self):
        return [[still["label"] for still in stills] for stills in self.sliders]

    def images(self):
        contents = (base64.b64decode(each["href"].split(",")[1]) for each in self.all("image"))
        return [np.asarray(Image.open(io.BytesIO(each)).convert("RGB")) for each in contents]


def opened(folder, text):
    (folder / "mine.toml").write_text(text, "utf-8")
    return open_lesson(folder / "mine.toml", None, None)


def written(folder, text, watcher=None):
    path = folder / "page.html"
    report = handout.write_handout(path, *opened(folder, text), watcher, overwrite=True)
    return Page(path), report


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return written(tmp_path_factory.mktemp("handout"), LESSON)[0]


def test_the_page_has_the_measured_findings_and_the_right_answer(page, tmp_path):
    playback = Playback(*opened(tmp_path, LESSON), Watcher())
    playback.finish_step()
    assert f"Rank 3 scores {playback.attempt.runs['high'].result.scores.psnr:.1f}" in page.text
    assert "It is not exact." in page.text and "It is perfect." not in page.text
    assert "<strong>12,288</strong>" in page.source
    rights = [each["data-right"] for each in page.all("label") if "data-right" in each]
    assert rights == ["false", "true"]
    assert "scores" not in page.source.split("<main>")[1].split("<details>")[0]
    assert len(page.all("path")) == 2  # the equation, in parts that may wrap


def test_sliders_go_through_the_sweep_each_run_and_the_views_control(page):
    ranks, low, high, cores, training = page.labels()
    assert ranks == ["1", "3"]
    for labels in (low, high, training):
        assert "step 0" in labels[0] and labels[-1].startswith("result") and len(labels) > 4
    assert cores[0].startswith("G₁") and page.all("input")[-2]["value"] == "1"
    for stills in page.sliders:
        assert len({tuple(still["pieces"]) for still in stills}) > 1


def test_the_page_needs_nothing_but_itself(page):
    targets = {value for _, each in page.elements for key, value in each.items() if key == "href"}
    names = {f"#{each['id']}" for _, each in page.elements if "id" in each}
    assert all(target.startswith("data:image/") for target in targets - names)
    assert not any("src" in each for _, each in page.elements) and "url(" not in page.source
    policy = page.all("meta")[-1]["content"]
    digest = base64.b64encode(hashlib.sha256(page.script.encode()).digest()).decode()
    assert "default-src 'none'" in policy and f"script-src 'sha256-{digest}'" in policy


def test_the_users_text_stays_text(page):
    assert not page.all("img") and len(page.all("script")) == 2
    assert f"Mine {MARKUP}" in page.text and f"{MARKUP}, rank 3" in page.text


def test_a_page_is_reduced_to_fit_or_else_refused(tmp_path, monkeypatch):
    whole, report = written(tmp_path, ONE_STEP)
    assert report.notices == () and report.size == (tmp_path / "page.html").stat().st_size
    monkeypatch.setattr(handout, "MOST_BYTES", report.size - 1000)
    thinned, report = written(tmp_path, ONE_STEP)
    assert report.size < handout.MOST_BYTES and "fewer positions" in report.notices[0]
    (before,), (after,) = whole.labels(), thinned.labels()
    assert set(after) < set(before) and (after[0], after[-1]) == (before[0], before[-1])
    monkeypatch.setattr(handout, "MOST_BYTES", 10_000)
    with pytest.raises(InputError, match="Split the lesson"):
        written(tmp_path, ONE_STEP)
    assert Page(tmp_path / "page.html").source == thinned.source


def test_a_lesson_of_too_many_steps_is_refused_before_it_runs(tmp_path):
    endless = ONE_STEP.replace("= 10", "= 1_000_000") + '[[step]]\ntitle = "a"\ntext = "b"\n' * 60
    with pytest.raises(InputError, match=r"60 steps, and mine\.toml has 61"):
        written(tmp_path, endless)


def test_a_stop_writes_nothing(tmp_path):
    class Impatient(Watcher):
        calls = 0

        def proceed(self):
            self.calls += 1
            return self.calls < 5

    with pytest.raises(Stopped):
        written(tmp_path, ONE_STEP.replace("= 10", "= 1_000_000"), Impatient())
    assert [path.name for path in tmp_path.iterdir()] == ["mine.toml"]


def test_the_command_takes_the_lecturers_photograph(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    opened(tmp_path, ONE_STEP)
    pixels = np.zeros((64, 96, 3), np.uint8)
    pixels[20:, 40:] = 200, 30, 90
    Image.fromarray(pixels).save("a&b.png")
    command = ["lesson", "mine.toml", "--picture", "a&b.png", "-o", "out/page.html"]
    assert cli.main(command) == 0
    page = Page(tmp_path / "out/page.html")
    assert "a&b.png" in page.text
    assert any(np.array_equal(image, pixels[:, 16:80]) for image in page.images())
    for wrong, cause in (
        (command, "already exists"),
        (["lesson", "99", "-o", "new.html"], "There is no lesson 99"),
        (["lesson", "mine.toml", "-o", "new.pdf"], "must end in .html"),
    ):
        assert cli.main(wrong) == 1
        assert cause in capsys.readouterr().err


def test_a_cube_has_a_slider_through_its_bands_and_a_lacking_view_is_explained(tmp_path):
    cube = ONE_STEP.replace("side = 64", 'side = 32\nsample = "Farmland"').replace("= 10", "= 1")
    cube += 'show = { band = 5, spectrum = true }\n[[step]]\ntitle = "a"\ntext = "b"\n'
    cube += 'recall = ["ring"]\nshow = { page = "inspect", view = "network" }\n'
    page, _ = written(tmp_path, cube)
    assert page.labels()[0] == [str(band) for band in range(1, 49)]
    assert page.all("input")[0]["value"] == "4" and "Band 5 is shown" in page.text
    assert "The spectrum at row 31, column 31." in page.text
    assert "has no core networks" in page.text


def test_what_the_pointer_chooses_in_the_window_gets_a_slider(tmp_path):
    lesson = ONE_STEP.replace("side = 64", "side = 32").replace('"gd"', '"patch-ctn"')
    lesson = lesson.replace("= 10", "= 0") + 'show = { page = "inspect", view = "weights" }\n'
    page, _ = written(tmp_path, lesson)
    (units,) = (labels for labels in page.labels() if "unit" in labels[0])
    assert (units[0], units[-1], len(units)) == ("Network 1, unit 1", "Network 3, unit 16", 12)
    assert "Click the picture" not in page.text
