import pytest

from paceline.words.agent_types import kind_and_risk


@pytest.mark.parametrize(
    ("agent_type", "expected"),
    [
        ("Explore", ("other", "low")),
        ("toolkit:Reviewer", ("review", "low")),
        ("db-migration", ("migration", "high")),
        ("codebase_investigator", ("other", "low")),
        ("general-purpose", ("other", "normal")),
        (None, ("other", "normal")),
    ],
)
def test_a_type_implies_a_kind_and_a_risk(agent_type, expected):
    assert kind_and_risk(agent_type) == expected


def test_the_users_map_changes_the_kind_and_keeps_the_risk():
    assert kind_and_risk("toolkit:security", {"Security": "bugfix"}) == ("bugfix", "low")
