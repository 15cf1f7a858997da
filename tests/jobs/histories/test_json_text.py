import json

from hypothesis import given
from hypothesis import strategies as st

from paceline.jobs.histories.json_text import patched, without_comments

WORDS = st.sampled_from(["a", "b", "c", "//", '"/*', "é,", "\\"])
VALUES = st.recursive(
    st.none() | st.integers(2, 4) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
TREES = st.dictionaries(WORDS, VALUES, max_size=4)
GAPS = ["", "", " ", "\n  ", "\r\n", ' // a, "b}\n', "/* ], */", " /* // */ "]


def spelt(value, random):
    def spaced(text):
        return random.choice(GAPS) + text + random.choice(GAPS)

    if isinstance(value, dict):
        members = [f"{spaced(json.dumps(key))}:{spelt(inner, random)}" for key, inner in value.items()]
        return spaced("{" + spaced(",".join(members)) + "}")
    if isinstance(value, list):
        return spaced("[" + spaced(",".join(spelt(inner, random) for inner in value)) + "]")
    return spaced(json.dumps(value))


@given(TREES, TREES, st.randoms(use_true_random=False))
def test_any_text_can_be_made_to_say_anything(old, new, random):
    text = spelt(old, random)
    assert patched(text, old) == text
    assert json.loads(without_comments(patched(text, new))) == new


@given(TREES.filter(bool), st.sampled_from([None, 2, "\t"]), VALUES)
def test_adding_a_member_and_taking_it_out_leaves_every_byte(tree, indent, value):
    text = json.dumps(tree, indent=indent)
    assert patched(patched(text, tree | {"new": value}), tree) == text


def test_of_a_repeated_key_the_last_is_changed():
    assert patched('{"a": 1, "a": 2}', {"a": 3}) == '{"a": 1, "a": 3}'
