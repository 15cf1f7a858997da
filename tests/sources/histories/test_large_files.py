"""A file that is shared out among the cores gives what one core would."""

import json
from contextlib import closing

import pytest
from builders.loading import loaded, read
from builders.transcripts import Claude, Codex, OpenCode, write

from paceline.sources.histories import opencode, reading, spans


@pytest.fixture
def divide(monkeypatch):
    """Makes a few kilobytes large, and gives the list of the spans that are read."""

    def begin(span_bytes, lead_in):
        monkeypatch.setattr(reading, "PIECE_BYTES", span_bytes)
        monkeypatch.setattr(opencode, "PAIR_BYTES", span_bytes)
        monkeypatch.setattr(spans, "SPAN_BYTES", span_bytes)
        monkeypatch.setattr(spans, "LEAD_IN_BYTES", lead_in)
        done, read_span = [], spans._read
        monkeypatch.setattr(spans, "_read", lambda reader, span: done.append(span) or read_span(reader, span))
        return done

    return begin


def figures(history):
    return history.requests, history.runs, history.skipped


@pytest.mark.parametrize("lead_in", [0, 700, 9000])
def test_spans_give_the_same_whether_their_guesses_are_right_or_wrong(home, divide, lead_in):
    main, copy, codex = Claude(), Claude("copy"), Codex()
    lines = [line for second in range(0, 600, 10) for line in main.turn(second)]
    lines.insert(150, {"type": "novel"})
    write(copy.path(home), [line | {"sessionId": "copy"} for line in lines[:200]])
    with write(main.path(home), lines).open("a") as file:
        file.write(json.dumps(main.prompt(700))[:-9])
    write(codex.path(home), [codex.meta(), *(line for second in range(0, 600, 10) for line in codex.turn(second))])
    whole = read(home)
    assert (sum(whole.outputs), whole.skipped) == (120 * 30, {"record of an unknown type": 2, "torn last line": 1})
    done = divide(10_000, lead_in)
    assert figures(loaded(home)) == figures(whole)
    assert len({span.path for span in done}) >= 2


def test_a_lead_in_of_some_turns_has_each_span_read_once(home, divide):
    write(Claude().path(home), [line for second in range(0, 600, 10) for line in Claude().turn(second)])
    done = divide(10_000, 5000)
    assert len(read(home).runs) == 60
    assert len(done) == len({span.stop for span in done}) > 5


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_recorded_transcripts_give_the_same_in_spans(shared_data, divide, agent):
    paths = sorted((shared_data / "histories" / agent).rglob("*.jsonl"), key=lambda path: path.stat().st_size)[-12:]
    paths = [path for path in paths if b'"output_tokens"' in path.read_bytes()]
    wholes = [figures(read(path)) for path in paths]
    done = divide(20_000, 60_000)
    assert [figures(read(path)) for path in paths] == wholes
    assert len({span.path for span in done}) == len(paths) > 9


def test_a_large_database_is_read_by_ranges_of_sessions(home, divide):
    with closing(OpenCode(home)) as db:
        for number in range(20):
            db.session(f"ses_{number}", 20 * number, parent="ses_0" if number % 7 == 6 else None)
            db.turn(f"ses_{number}", 20 * number)
        db.turn("ses_without_a_row", 500)
        whole = read(home)
        divide(1000, 0)
        assert figures(loaded(home)) == figures(whole)
        db.turn("ses_9", 600)
        assert sum(loaded(home).outputs) == 22 * 30


def test_a_large_export_is_read_in_spans(home, tmp_path, divide, cli):
    write(Claude().path(home), [line for second in range(0, 600, 10) for line in Claude().turn(second)])
    cli("export", "--out", tmp_path / "all.jsonl")
    whole, done = read(home), divide(5000, 0)
    assert figures(read(tmp_path / "all.jsonl")) == figures(whole)
    assert len(done) > 5
