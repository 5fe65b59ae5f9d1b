"""A table of many columns and few subjects does not show who was in it."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

ANSWERS = np.array(["never", "seldom", "at times", "often", "always"])


def survey(build, answers):
    columns = ", ".join(f"q{at} TEXT NOT NULL" for at in range(answers.shape[1]))
    rows = [(at, *row) for at, row in enumerate(answers.tolist())]
    return build("sqlite", f"CREATE TABLE forms (id INTEGER PRIMARY KEY, {columns})", forms=rows)


@pytest.mark.parametrize(("subjects", "columns"), [(100, 400), (30, 150)])
def test_members_lie_no_nearer_to_the_clone_than_others(build, clone, subjects, columns):
    answers = np.random.default_rng(0).choice(ANSWERS, (subjects + 1000, columns))
    target = clone(survey(build, answers[:subjects]))
    drawn = np.array(target.rows("SELECT * FROM forms"))[:, 1:]
    nearness = [(drawn == row).sum(axis=1).max() for row in answers]
    assert roc_auc_score(np.arange(len(answers)) < subjects, nearness) < 0.55 + 0.6 / subjects**0.5
    assert "has few subjects and many columns" in target.summary.notes[0]


def test_a_few_columns_of_as_few_subjects_keep_their_shares(build, clone):
    answers = np.random.default_rng(0).choice(ANSWERS[:3], (60, 8), p=[0.7, 0.15, 0.15])
    target = clone(survey(build, answers))
    assert target.rows("SELECT COUNT(*) FROM forms WHERE q0 = 'never'") == [
        ((answers[:, 0] == "never").sum(),)
    ]
    assert not target.summary.notes


def test_a_wide_table_of_a_few_tenants_keeps_the_labels_that_most_of_them_use(build, clone):
    rng = np.random.default_rng(0)
    answers = rng.choice(ANSWERS[:2], (3000, 30))
    answers[:3], answers[::25] = "often", "never"
    columns = ", ".join(f"q{at} TEXT NOT NULL" for at in range(30))
    source = build(
        "sqlite",
        "CREATE TABLE tenants (id INTEGER PRIMARY KEY);"
        f"CREATE TABLE forms (tenant_id INT REFERENCES tenants, {columns})",
        tenants=[(at,) for at in range(25)],
        forms=[(at % 25, *row) for at, row in enumerate(answers.tolist())],
    )
    assert clone(source).rows("SELECT DISTINCT q29 FROM forms ORDER BY 1") == [("never",), ("seldom",)]
