import numpy as np
import pytest
from PySide6.QtCore import Qt

from ctn_gui.io.reading import read_image


@pytest.fixture
def page(app, user):
    app.shell.layout.show_page("Compress")
    page = app.compress
    user.wait_until(page.save.isEnabled)
    return page


def test_the_slider_trades_size_for_quality_and_the_file_gives_what_was_shown(
    user, page, qtbot, tmp_path
):
    first = page.shown
    for _ in range(3):
        qtbot.keyClick(page.controls.slider, Qt.Key.Key_Right)
    assert not page.save.isEnabled()
    user.wait_until(lambda: page.save.isEnabled() and not page.explorer.job)
    shown = page.shown
    assert shown.choice.rank == first.choice.rank + 3 == page.controls.number.value()
    assert shown.size > first.size and shown.scores.psnr > first.scores.psnr
    ring, jpeg = page.chart.shown.lines
    assert len(ring.x) > 5 and (np.diff(ring.y) > 0).all() and jpeg.label == "JPEG"
    assert [list(each) for each in ring.dots] == [[shown.size / 1000], [shown.scores.psnr]]

    user.will_pick(path := tmp_path / "cores.npz")
    user.click(page.save)
    user.settle()
    assert path.stat().st_size == pytest.approx(shown.size, rel=0.15)
    with np.load(path) as cores:
        values = np.einsum(
            "aib,bjc,cka->ijk", *(cores[f"core_{n}"] for n in range(3)), optimize=True
        )
    errors = values.round().clip(0, 255) - user.controller.image.picture.pixels
    assert shown.scores.psnr == pytest.approx(10 * np.log10(255**2 / np.mean(errors**2)), abs=0.01)

    user.click(page.open)
    user.settle()
    assert page.result.pane.title == "cores.npz" and page.original.isHidden()
    user.will_pick(tmp_path / "back.png")
    user.click(page.expand)
    user.wait_until((tmp_path / "back.png").exists)
    assert np.array_equal(read_image(tmp_path / "back.png").pixels, shown.picture.pixels)
    user.click(page.back)
    assert page.shown is shown


def test_bad_input_is_explained_and_another_picture_starts_afresh(
    user, page, qtbot, photo, tmp_path
):
    qtbot.keyClicks(page.controls.projection, "large")
    qtbot.keyClick(page.controls.projection, Qt.Key.Key_Return)
    user.wait_until(lambda: "Projection must be" in page.result.pane.placeholder)
    assert not page.result.pane.layers and not page.save.isEnabled()
    (tmp_path / "junk.npz").write_bytes(b"junk")
    user.will_pick(tmp_path / "junk.npz")
    user.click(page.open)
    user.settle()
    assert "not an .npz file" in user.seen.pop()

    page.controls.algorithm.setCurrentIndex(page.controls.algorithm.findData("tr-svd"))
    user.open(photo())
    user.wait_until(lambda: page.save.isEnabled() and page.shown.picture.pixels.shape[0] == 48)
    assert page.isVisible() and page.shown.choice.algorithm == "tr-svd"
    assert "rTR-SVD" not in page.explorer.points
