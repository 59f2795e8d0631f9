import numpy as np

from ctn_gui.core.data import Data
from ctn_gui.gui.features.batch import BatchDialog


def test_an_unfinished_batch_in_place_is_resumed(user, photo, tmp_path):
    finished = photo("in/a.png")
    (tmp_path / "in/b.png").write_bytes(b"not a picture yet")
    mask = np.zeros((48, 64, 1), np.uint8)
    mask[5:9, 5:9] = 255
    user.window.steps.method.form.fields["effort"].editor.setCurrentIndex(0)
    user.window.files.open_batch()
    dialog = user.window.findChild(BatchDialog)
    dialog.source.setText(str(tmp_path / "in"))
    dialog.target.setText(str(tmp_path / "in"))
    dialog.masks.setText(str(photo("mask.png", Data(mask))))
    user.answers = ["Replace them"]
    user.click(dialog.start)
    user.wait_until(lambda: "1 restored, 1 failed" in dialog.state.text)
    written = finished.stat().st_mtime_ns
    (tmp_path / "in/b.png").write_bytes(photo("b.png").read_bytes())
    user.answers = ["Resume"]
    user.click(dialog.start)
    user.wait_until(lambda: "1 skipped, 1 restored" in dialog.state.text)
    assert finished.stat().st_mtime_ns == written
    assert sorted(path.name for path in finished.parent.iterdir()) == ["a.png", "b.png"]
