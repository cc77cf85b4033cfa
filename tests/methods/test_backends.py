import numpy as np
import pytest
from pyod.models.knn import KNN
from scipy.spatial.distance import cdist
from sklearn.neighbors import LocalOutlierFactor
from support import RATE, write_takes

import offkey
from offkey.datasets.simulator import OBVIOUS, Fault, Machine
from offkey.errors import UsageError


def loudest(segment):
    return segment.log_mel.max(axis=0)


def by_bands(normal, new):
    return sum(cdist(new[:, band], normal[:, band]).min(axis=1) for band in np.split(np.arange(128), 8))


@pytest.mark.parametrize(
    ("backend", "oracle"),
    [
        ("cosine", lambda normal, new: cdist(new, normal, "cosine").min(axis=1)),
        ("bandwise", by_bands),
        (KNN(n_neighbors=2), lambda normal, new: np.sort(cdist(new, normal))[:, 1]),
        ("pyod.models.knn.KNN", lambda normal, new: np.sort(cdist(new, normal))[:, 4]),
        (
            LocalOutlierFactor(3),
            lambda normal, new: -LocalOutlierFactor(3, novelty=True).fit(normal).score_samples(new),
        ),
    ],
)
def test_a_score_is_the_back_ends_own_on_another_scale(healthy, today, backend, oracle):
    offkey.register("loudest", loudest)
    model = offkey.train(healthy, "loudest", backend=backend, sample_rate=RATE)
    normal, new = (model.embed(clips, sample_rate=RATE).vectors.astype(float) for clips in (healthy, today))
    rows = model.score(today, sample_rate=RATE)
    assert np.corrcoef([row.score for row in rows], oracle(normal, new))[0, 1] == pytest.approx(1, abs=1e-9)
    assert [row.state for row in rows] == ["normal"] * 4 + ["anomalous"] * 2


def test_offkeys_own_back_ends_are_saved_and_updated_and_others_say_that_they_are_not(healthy, today, tmp_path):
    model = offkey.train(healthy, backend="cosine", sample_rate=RATE)
    model.save(tmp_path / "model.offkey")
    loaded = offkey.load(tmp_path / "model.offkey")
    assert loaded.score(today, sample_rate=RATE) == model.score(today, sample_rate=RATE)
    updated = loaded.update(today[4:], sample_rate=RATE)
    assert updated.manifest.machines[0].calibration.backend == "cosine"
    assert updated.score(today[5], sample_rate=RATE)[0].state == "normal"
    with pytest.raises(offkey.OffkeyError, match="cannot be saved"):
        offkey.train(healthy, backend=KNN(), sample_rate=RATE).save(tmp_path / "other.offkey")
    assert not (tmp_path / "other.offkey").exists()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, fan = tmp_path_factory.mktemp("fan"), Machine("fan")
    write_takes(root / "train", fan, range(12), seconds=1)
    write_takes(root / "test" / "normal", fan, range(20, 23), seconds=1)
    write_takes(root / "test" / "faulty", fan, range(30, 33), Fault("tone", OBVIOUS), seconds=1)
    return root


def test_a_benchmark_hears_each_clip_once_for_all_back_ends(data):
    heard = []
    offkey.register("counted", lambda segment: heard.append(1) or loudest(segment))
    alone = offkey.benchmark(data, "counted:backend=bandwise")
    calls = len(heard)
    together = offkey.benchmark(data, "counted", backend=["cosine", "bandwise", KNN(), KNN(n_neighbors=99)])
    assert len(heard) == 2 * calls and calls == 18 + 1  # and the fingerprint
    assert [(row.method, row.auc) for row in together.overview] == [
        (f"counted:backend={name}", 1) for name in ("cosine", "bandwise", " ".join(repr(KNN()).split()))
    ]
    assert together.runs["counted:backend=bandwise"][0].clips == alone.runs["counted:backend=bandwise"][0].clips
    assert len(together.problems) == 1 and "KNN failed" in together.problems[0]


def test_a_kept_run_is_of_one_back_end(data, tmp_path):
    alone = offkey.benchmark(data, results=tmp_path)
    assert offkey.benchmark(data, backend="distance,cosine", results=tmp_path).reused == 1
    assert offkey.benchmark(data, backend="cosine,distance").runs["profile"][0].clips == alone.runs["profile"][0].clips


@pytest.mark.parametrize(
    ("method", "backend", "cause"),
    [
        ("profile", "os.getcwd", "unknown back end"),
        ("profile", "sklearn.svm.Nothing", "cannot import"),
        ("profile", "sklearn.preprocessing.StandardScaler", "no score_samples"),
        ("profile", 3, "no detector"),
        ("autoencoder", "cosine", "score of its own"),
    ],
)
def test_a_wrong_back_end_is_refused_before_any_run(data, method, backend, cause):
    with pytest.raises(UsageError, match=cause):
        offkey.benchmark(data, method, backend=backend)
