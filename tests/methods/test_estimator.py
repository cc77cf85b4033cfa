import pickle
import subprocess
import sys

import numpy as np
import pandas
import pytest
from sklearn.base import clone, is_outlier_detector
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from support import RATE

import offkey

SIGNS = [1, 1, 1, 1, -1, -1]


def test_it_gives_the_models_scores_with_scikit_learns_signs(healthy, today):
    detector = offkey.Detector(sample_rate=RATE).fit(np.array(healthy))
    scores = np.array([row.score for row in offkey.train(healthy, sample_rate=RATE).score(today, sample_rate=RATE)])
    assert is_outlier_detector(detector)
    assert detector.score_samples(today).tolist() == (-scores).tolist()
    assert detector.decision_function(today) == pytest.approx(1 - scores)
    assert pickle.loads(pickle.dumps(detector)).predict(pandas.DataFrame(today)).tolist() == SIGNS
    with pytest.raises(NotFittedError):
        clone(detector).predict(today)
    with pytest.raises(offkey.OffkeyError, match=r"array\[1\]: shorter"):
        detector.predict([today[0], today[1][:100]])


def test_each_entry_gets_one_result_in_its_place(pump):
    normal, faulty = (next((pump / "today" / each).iterdir()) for each in ("normal", "faulty"))
    detector = offkey.Detector().fit(pump / "healthy")
    paths = np.array([str(faulty), str(normal), str(faulty)])
    assert detector.predict(paths).tolist() == detector.predict(paths[:, None]).tolist() == [-1, 1, -1]
    vectors = detector.transform(pandas.Series(paths))
    assert len(vectors) == 3 and (vectors[0] == vectors[2]).all() and (vectors[0] != vectors[1]).any()


def test_transform_averages_over_a_clips_segments(healthy, today):
    detector = offkey.Detector(sample_rate=RATE).fit(healthy)
    first, second, both = detector.transform([today[0], today[5], np.concatenate([today[0], today[5]])])
    assert both == pytest.approx((first + second) / 2)


def test_it_works_at_either_end_of_a_pipeline(healthy, today):
    detector = offkey.Detector(sample_rate=RATE)
    last = make_pipeline(FunctionTransformer(np.negative), clone(detector))
    first = make_pipeline(detector, StandardScaler(), LocalOutlierFactor(5, novelty=True))
    for pipeline in (last, first):
        assert pipeline.fit(np.array(healthy)).predict(np.array(today)).tolist() == SIGNS


def test_a_grid_search_finds_the_better_method(healthy, today):
    offkey.register("deaf", lambda segment: segment.samples[:2] > 0)
    grid = [{"method": ["deaf"]}, {"backend": [LocalOutlierFactor()], "backend__n_neighbors": [3]}]
    folds = [(np.arange(16), np.arange(16, 22))]
    search = GridSearchCV(offkey.Detector(sample_rate=RATE), grid, scoring="roc_auc", cv=folds, error_score="raise")
    search.fit(healthy + today, [1] * 16 + SIGNS)
    assert (search.best_index_, search.best_score_) == (1, 1)
    assert offkey.Detector().set_params(settings__steps=3).settings == {"steps": 3}


def test_it_needs_no_scikit_learn(pump):
    script = "import sys; sys.modules['sklearn'] = None; import offkey; "
    script += "print(offkey.Detector(backend='cosine').fit('healthy').predict('today/faulty'))"
    result = subprocess.run([sys.executable, "-c", script], cwd=pump, capture_output=True, text=True, check=True)
    assert result.stdout == "[-1 -1 -1]\n"
