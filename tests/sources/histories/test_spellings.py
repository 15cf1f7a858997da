"""Counts as other programs write them again."""

import re

import pytest
from builders.loading import loaded, read
from builders.transcripts import Claude, Cline, every_agent, write

COUNT = re.compile(r'("(?:\w*[tT]okens|input|output|cached|thoughts|ts)":)(\d+)')


@pytest.mark.parametrize("spelling", [r"\1\2.0", r'\1"\2"', r'\1"\2.0"', r"\1\2e0"])
def test_a_count_with_a_point_or_in_quotes_is_read(home, spelling):
    every_agent(home)
    long = Cline("long")
    long.write(home, [message for second in range(1000, 1500, 10) for message in long.turn(second)])
    before = read(home)
    for path in home.rglob("*.json*"):
        path.write_text(COUNT.sub(spelling, path.read_text()))
    after = loaded(home)
    assert (after.requests, after.runs, after.skipped) == (before.requests, before.runs, before.skipped)
    assert sum(after.outputs) == 210 + 50 * 30


@pytest.mark.parametrize("count", [12.5, "12.5", "1,200", "twelve", -12, "-12", True, 1e300])
def test_what_is_no_count_is_reported_and_not_guessed(home, count):
    cline = Cline()
    cline.write(home, [cline.message(0), cline.reply(1, count), cline.reply(2, "7")])
    assert (loaded(home).outputs, loaded(home).skipped) == (
        [None, 7],
        {"invalid value in messages.metrics.outputTokens": 1},
    )


def test_an_exports_nanoseconds_keep_every_digit_with_a_point(home, tmp_path, cli):
    every_agent(home)
    cli("export", "--out", path := tmp_path / "all.jsonl")
    path.write_text(re.sub(r'(_ns":\d+)', r"\1.0", path.read_text()))
    assert read(path).requests == read(home).requests


def test_a_reply_or_a_role_that_a_new_version_writes_otherwise_is_reported(home):
    claude, cline = Claude(), Cline()
    reply = claude.reply(20)
    reply["message"]["counts"] = reply["message"].pop("usage")
    write(claude.path(home), [*claude.turn(0), reply])
    cline.write(home, [*cline.turn(0), cline.reply(20) | {"role": "model"}])
    assert loaded(home).skipped == {"reply without usage": 1, "record of an unknown type": 1}


def test_a_field_of_another_type_throughout_a_document_costs_only_itself(home):
    cline = Cline()
    cline.write(home, [cline.message(0), *(cline.reply(second) | {"modelInfo": "m"} for second in range(1, 101))])
    assert (sum(loaded(home).outputs), loaded(home).skipped) == (1000, {"invalid value in messages.modelInfo": 100})
