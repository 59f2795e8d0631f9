"""The one queue: who goes first, on which thread, and what stopping means."""

import threading

import pytest

from ctn_gui.core.task import Method
from ctn_gui.gui.model.engine import Engine
from ctn_gui.gui.model.jobs import Job, JobQueue, NotStarted, Priority, SerialQueue


@pytest.fixture
def jobs(qtbot, monkeypatch):
    monkeypatch.setattr(Engine, "load", lambda: Engine({}, [], {}, None))
    yield (queue := JobQueue())
    queue.close()


def start_endless(jobs, priority, done=None):
    job, began = Job("Endless", priority), threading.Event()

    def work():
        began.set()
        job.wait_until(lambda: False)
        return threading.get_ident()

    jobs.start(job, work, done)
    assert began.wait(60)
    return job


def test_urgent_jobs_run_inside_a_long_one_and_the_rest_wait_in_order(jobs, qtbot):
    ended = []
    run = start_endless(jobs, Priority.RUN, lambda thread: ended.append(("RUN", thread)))
    for priority in (Priority.PRETRAINING, Priority.BATCH, Priority.STROKE):
        jobs.start(
            Job("", priority), lambda p=priority: (p.name, threading.get_ident()), ended.append
        )
    qtbot.waitUntil(lambda: bool(ended))
    assert [name for name, _ in ended] == ["STROKE"]
    run.stop()
    qtbot.waitUntil(lambda: len(ended) == 4)
    names, threads = zip(*ended, strict=True)
    assert names == ("STROKE", "RUN", "BATCH", "PRETRAINING")
    assert len(set(threads)) == 1 and threads[0] != threading.get_ident()


def test_a_job_that_is_stopped_while_it_waits_ends_at_once_and_never_runs(jobs, qtbot):
    start_endless(jobs, Priority.RUN)
    ran, errors = [], []
    jobs.start(batch := Job("", Priority.BATCH), lambda: ran.append(1), ran.append, errors.append)
    jobs.stop_and_wait(batch)
    assert not ran and [type(error) for error in errors] == [NotStarted]


def test_a_failure_inside_a_long_job_is_its_own(jobs, qtbot):
    outcomes = []
    run = start_endless(jobs, Priority.RUN, outcomes.append)
    with qtbot.waitSignal(jobs.failed) as failure:
        jobs.start(Job("Dividing", Priority.STROKE), lambda: 1 / 0)
    assert failure.args[0] == "Dividing failed" and not outcomes
    jobs.stop_and_wait(run)
    assert len(outcomes) == 1


def test_progress_does_not_pile_up_behind_a_busy_window(jobs):
    seen, over = [], threading.Event()
    job = Job("", Priority.RUN, lambda: seen.append(job.progress))
    jobs.start(job, lambda: [*(job.advance(n / 999, f"step {n}") for n in range(1000)), over.set()])
    assert over.wait(60)
    jobs.stop_and_wait(job)
    assert seen == [(1, "step 999")]


def test_a_lane_keeps_its_order_and_answers_only_the_latest_request(jobs, qtbot):
    lane, seen, turn = SerialQueue(jobs), [], threading.Event()
    lane.submit(Job("", Priority.STROKE), lambda: "first", seen.append)
    lane.submit("", lambda: f"after {seen}", seen.append)
    qtbot.waitUntil(lambda: not lane.busy)
    for answer in ("old", "older", "new"):
        lane.replace("", lambda answer=answer: turn.wait(60) and answer, seen.append)
    turn.set()
    qtbot.waitUntil(lambda: not lane.busy)
    assert seen == ["first", "after ['first']", "new"]


@pytest.mark.parametrize("paused", [False, True])
def test_a_stroke_is_repaired_in_the_middle_of_a_run(user, photo, paused):
    controller, page = user.controller, user.app.restore
    controller.start_run(Method("gd", {"rank": 2, "iterations": 1_000_000}), paused)
    user.wait_until(lambda: controller.live_frame)
    user.app.files.open_paths([photo()])
    user.wait_until(lambda: controller.image.name == "photo.png")
    page.tools.set_repairing(True)
    user.drag(page.viewer.views[0], (11, 11))
    user.wait_until(lambda: controller.image.retouched)
    assert controller.runner.running and controller.runner.paused == paused
