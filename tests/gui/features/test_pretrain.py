import pytest

from ctn_gui.engine.training import pretrain
from ctn_gui.engine.training.pretrain import checkpoint_path
from ctn_gui.io.weights import read_weights


def opened(app):
    app.pretrain.action.trigger()
    return app.pretrain.dialog


@pytest.fixture
def dialog(app, photo, tmp_path):
    dialog = opened(app)
    dialog.folder.line.setText(str(photo("train/one.png").parent))
    dialog.output.line.setText(str(tmp_path / "mine.safetensors"))
    dialog.form.set_values({"gamma": 1, "rank": 2, "steps": 100_000})
    return dialog


def steps_in(path):
    return read_weights(path, "tctn").details["steps"]


def test_training_stops_resumes_and_gives_weights_that_run(user, dialog, tmp_path):
    path = tmp_path / "mine.safetensors"
    user.click(dialog.start)
    user.wait_until(lambda: dialog.chart.shown.lines)
    user.click(dialog.stop)
    user.wait_until(lambda: not dialog.busy)
    done = steps_in(path)
    assert dialog.start.text() == "Resume" and "Stopped after" in dialog.state.text()
    assert "at least 24 pictures" in dialog.validation.placeholder.text()

    dialog.form.fields["steps"].set_value(done + 1)
    user.click(dialog.start)
    user.wait_until(lambda: not dialog.busy)
    assert steps_in(path) == done + 1 and not checkpoint_path(path).exists()
    assert list(dialog.chart.shown.lines[0].x) == list(range(1, done + 2))

    user.click(dialog.start)  # the question is cancelled
    assert "Replace these weights?" in user.seen.pop() and not dialog.busy
    user.click(dialog.use)
    user.app.restore.steps.method.form.fields["iterations"].set_value(1)
    user.app.restore.steps.method.form.changed.emit()
    method = user.run().result.method
    assert method.algorithm == "tctn"
    assert method.options == {"rank": 2, "iterations": 1, "weights": str(path)}


def test_the_validation_psnr_is_plotted_from_the_start(user, dialog, photo, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrain, "_VALIDATION_CROPS", 4)
    monkeypatch.setattr(pretrain, "VALIDATION_SHARE", 2)
    photo("train/two.png")
    dialog.form.fields["steps"].set_value(2)
    user.click(dialog.start)
    user.wait_until(lambda: not dialog.busy)
    stored = read_weights(tmp_path / "mine.safetensors", "tctn").details["validation"]
    (line,) = dialog.validation.shown.lines
    assert list(line.x) == [0, 2] and list(line.y) == [psnr for _, psnr in stored]


def test_closing_mid_training_keeps_the_work_for_the_next_start(user, dialog, new_app, tmp_path):
    pictures = dialog.folder.line.text()
    dialog.folder.line.setText(str(tmp_path / "nowhere"))
    user.click(dialog.start)
    user.wait_until(lambda: user.seen)
    assert "nowhere" in user.seen.pop()

    dialog.folder.line.setText(pictures)
    user.click(dialog.start)
    user.wait_until(lambda: dialog.chart.shown.lines)
    assert user.app.window.close() and not dialog.busy
    assert steps_in(tmp_path / "mine.safetensors") >= 1
    later = opened(new_app())
    assert later.start.text() == "Resume" and later.form.values()["gamma"] == 1
