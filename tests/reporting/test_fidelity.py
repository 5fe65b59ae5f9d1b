import numpy as np
import pytest

from dbsynth.reporting.detection import detection_score
from dbsynth.reporting.features import Matrix


def normal(seed, shift=0.0, rows=3000):
    return np.random.default_rng(seed).normal(shift, 1, (rows, 1))


def test_ld_follows_the_auc():
    # Unit normals one apart have an AUC of 0.76, so equation 4 gives 0.48.
    real = Matrix(normal(1), (0,))
    assert detection_score(real, Matrix(normal(2, 1), (0,)), boosted=False) == pytest.approx(0.48, abs=0.03)
    assert detection_score(real, Matrix(normal(2), (0,)), boosted=False) > 0.95
    assert detection_score(real, Matrix(normal(2, 20), (0,)), boosted=False) == 0


def test_only_boosted_trees_see_a_lost_correlation():
    real = Matrix(np.hstack([normal(1, rows=500)] * 2), (0, 0))
    synthetic = Matrix(np.hstack([normal(2, rows=500), normal(3, rows=500)]), (0, 0))
    assert detection_score(real, synthetic, boosted=False) > 0.9
    assert detection_score(real, synthetic, boosted=True) < 0.2


def test_too_few_rows_have_no_score():
    few = Matrix(normal(1, rows=29), (0,))
    assert detection_score(few, few, boosted=False) is None


def test_only_the_family_score_sees_wrong_child_counts(gym_report, tampered):
    scores = tampered("UPDATE visits SET member_id = 1 + id % 300").scores
    assert min(gym_report.scores.values()) > 0.8
    assert scores["family"] < 0.4
    assert scores["rows"] == gym_report.scores["rows"]


@pytest.mark.usefixtures("unscored")
def test_profiles_show_what_a_planner_would_see(tampered):
    members = tampered("UPDATE members SET plan = 'basic', height = 150").tables[-2]
    plan, height = (next(c for c in members.columns if c.name == name) for name in ("plan", "height"))
    assert (plan.real.distinct, plan.synthetic.distinct, plan.synthetic.top_share) == (3, 1, 1.0)
    assert (plan.plot.labels, plan.plot.synthetic) == (["basic", "plus", "(other)"], [1, 0, 0])
    assert sum(height.plot.real) == pytest.approx(1, abs=0.01)
    assert sum(height.plot.synthetic[:10]) == pytest.approx(1, abs=0.01)
    assert members.child_counts[0].name == "visits(member_id)"
