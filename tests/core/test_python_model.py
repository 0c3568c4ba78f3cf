"""What a Python program does with a model beside predicting."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from sklearn.metrics import log_loss, roc_auc_score
from threadpoolctl import threadpool_info, threadpool_limits

import polylogit
from tests.core.problems import mixed

pytestmark = pytest.mark.filterwarnings("ignore::polylogit.DataWarning")
FIXED = {"degree": 2, "C": 1}


@pytest.fixture(scope="module")
def model():
    return polylogit.fit(*mixed(0), **FIXED, report=True)


def test_score_agrees_with_scikit_learn(model):
    frame, y = mixed(1)
    weights, probabilities = frame["a"] - 40, model.predict_proba(frame)[:, 1]
    found = model.score(frame.assign(label=y), target="label", sample_weight=weights)
    assert found.log_loss == pytest.approx(log_loss(y, probabilities, sample_weight=weights))
    assert found.auc == pytest.approx(roc_auc_score(y, probabilities, sample_weight=weights))


def test_a_saved_file_and_a_json_export_load_as_the_same_model(model, tmp_path):
    model.save(tmp_path / "a.joblib")
    (tmp_path / "a.json").write_text(model.export("json"))
    assert {polylogit.load(file).export("json") for file in tmp_path.iterdir()} == {model.export("json")}


def test_a_failed_save_leaves_the_earlier_file(model, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model.joblib").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.joblib"):
        model.save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_saving_over_a_file_keeps_its_links_and_permissions(model, tmp_path):
    (path := tmp_path / "model.joblib").touch(0o600)
    (link := tmp_path / "latest").symlink_to(path)
    model.save(link)
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert polylogit.load(path).n_terms == model.n_terms


def test_a_model_shows_as_a_few_lines(model):
    shown = repr(model)
    assert len(shown) < 800 and "array" not in shown
    assert "500 rows" in shown and f"AUC {model.report.metrics.validation.auc:.3g}" in shown


def test_progress_is_silent_unless_asked_for(capsys):
    told = []
    polylogit.fit(*mixed(0), progress=lambda stage, share: told.append(share))
    assert len(told) > 3 and told == sorted(told) and capsys.readouterr() == ("", "")
    polylogit.fit(*mixed(0), **FIXED, progress=True)
    assert capsys.readouterr().err.rstrip(" \n").endswith("100% done")


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_fits_that_overlap_leave_the_thread_settings_as_they_were(model):
    seen, all_are_fitting = [], Barrier(3, timeout=60)

    def look(stage, share):
        if stage == "fitting":
            all_are_fitting.wait()
            seen.append(blas_threads())
            all_are_fitting.wait()

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as pool:
        others = [pool.submit(polylogit.fit, *mixed(0), **FIXED, progress=look) for _ in range(2)]
        polylogit.fit(*mixed(0), **FIXED, progress=look)
        assert all(other.result() for other in others)
        assert [*seen, blas_threads()] == [{2}] * 4
        polylogit.fit(*mixed(0), **FIXED)
        assert blas_threads() == {2}
