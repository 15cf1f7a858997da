import json
import subprocess
import sys
from pathlib import Path

import pytest

from paceline.forecast.saving import prior_from_json
from paceline.jobs.forecasts.learning import PRIOR_FILE
from paceline.problems import Refused

TOOL = Path(__file__).parents[2] / "tools/fit_prior.py"


def leaves(tree):
    branches = tree.items() if isinstance(tree, dict) else tree
    return [leaf for branch in branches for leaf in leaves(branch)] if isinstance(tree, dict | list | tuple) else [tree]


def test_the_shipped_prior_is_what_its_command_gives(shared_data, tmp_path):
    subprocess.run([sys.executable, TOOL, shared_data / "durations", "--out", tmp_path / "prior.json"], check=True)
    fitted, shipped = (leaves(json.loads(path.read_bytes())) for path in (tmp_path / "prior.json", PRIOR_FILE))
    assert shipped == pytest.approx(fitted, abs=2e-5)


def test_the_prior_is_small_and_names_no_person_project_or_session():
    assert PRIOR_FILE.stat().st_size < 64_000
    for model in prior_from_json(PRIOR_FILE.read_bytes(), "prior").models.values():
        assert (model.habits, model.held_back) == ([], [])
        assert {(habit.key.person, habit.project) for habit in model.prior_habits} == {("", "")}


@pytest.mark.parametrize(("text", "cause"), [(b'{"version": 2, "models": 7}', "newer"), (b'{"vers', "damaged")])
def test_a_newer_or_damaged_prior_is_refused(text, cause):
    with pytest.raises(Refused, match=f"prior.json: .*{cause}"):
        prior_from_json(text, "prior.json")
