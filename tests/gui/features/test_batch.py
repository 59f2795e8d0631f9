import numpy as np
import pytest

from ctn_gui.core.damage.selection import DustSearch
from ctn_gui.core.data.data import Data


def test_an_unfinished_batch_in_place_is_resumed(user, photo, tmp_path):
    finished = photo("in/a.png")
    (tmp_path / "in/b.png").write_bytes(b"not a picture yet")
    mask = np.zeros((48, 64, 1), np.uint8)
    mask[5:9, 5:9] = 255
    user.app.restore.steps.method.form.fields["effort"].editor.setCurrentIndex(0)
    user.app.batch.open()
    dialog = user.app.batch.dialog
    dialog.source.line.setText(str(tmp_path / "in"))
    dialog.target.line.setText(str(tmp_path / "in"))
    dialog.masks.line.setText(str(photo("mask.png", Data(mask))))
    user.answers = ["Replace them"]
    user.click(dialog.start)
    user.wait_until(lambda: "1 restored, 1 failed" in dialog.state.text())
    written = finished.stat().st_mtime_ns
    (tmp_path / "in/b.png").write_bytes(photo("b.png").read_bytes())
    user.answers = ["Resume"]
    user.click(dialog.start)
    user.wait_until(lambda: "1 skipped, 1 restored" in dialog.state.text())
    assert finished.stat().st_mtime_ns == written
    assert sorted(path.name for path in finished.parent.iterdir()) == ["a.png", "b.png"]


@pytest.fixture
def batch(user, photo, tmp_path):
    for name in ("a.png", "b.png"):
        photo(f"in/{name}")
    (tmp_path / "in/bad.png").write_bytes(b"not a picture")
    mask = np.zeros((48, 64, 1), np.uint8)
    mask[5:9, 5:9] = 255
    user.app.restore.steps.method.form.fields["effort"].editor.setCurrentIndex(0)
    user.app.batch.open()
    dialog = user.app.batch.dialog
    dialog.source.line.setText(str(tmp_path / "in"))
    dialog.masks.line.setText(str(photo("mask.png", Data(mask))))
    return dialog


def test_a_batch_goes_on_past_a_bad_file_and_resumes(user, batch, tmp_path):
    batch.target.line.setText(str(tmp_path / "out"))
    user.click(batch.start)
    user.wait_until(lambda: batch.state.text().startswith("Finished"))
    assert (
        batch.state.text() == "Finished: 2 restored, 1 failed."
        and "bad.png: failed" in batch.log.toPlainText()
    )
    (tmp_path / "out/b.png").unlink()
    user.answers = ["Skip them"]
    user.click(batch.start)
    user.wait_until(lambda: "1 skipped, 1 restored" in batch.state.text())


def test_a_batch_replaces_no_original_without_consent(user, batch, tmp_path):
    before = (tmp_path / "in/a.png").stat().st_ino
    batch.target.line.setText(str(tmp_path / "in"))
    user.click(batch.start)
    user.wait_until(lambda: user.seen and batch.start.isEnabled())
    assert "3 originals" in user.seen[0] and (tmp_path / "in/a.png").stat().st_ino == before


def test_a_batch_needs_work_and_counts_unchanged_files_apart(user, batch, photo, tmp_path):
    dusty = np.full((48, 64, 3), 90, np.uint8)
    dusty[20:23, 30:33] = 255
    photo("in/dusty.png", Data(dusty))
    batch.target.line.setText(str(tmp_path / "out"))
    batch.masks.line.clear()
    assert not batch.start.isEnabled() and "nothing to do" in batch.start.toolTip()
    batch.form.fields["dust"].editor.click()
    user.click(batch.start)
    user.wait_until(lambda: batch.state.text().startswith("Finished"))
    assert batch.state.text() == "Finished: 2 unchanged, 1 failed, 1 restored."


def test_a_batch_starts_from_the_settings_in_use(user, photo):
    user.open(photo())
    user.controller.edit("Noise σ", lambda image: image.edited(sigma=12.0))
    user.controller.dust_search = DustSearch(sensitivity=0.8)
    user.app.batch.open()
    form = user.app.batch.dialog.form
    assert form.changed_values() == {"dust": True, "sensitivity": 0.8, "sigma": 12}
    form.fields["sigma"].set_value(5)
    user.app.batch.open()
    assert form.values()["sigma"] == 5
