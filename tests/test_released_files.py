"""Files that users stored with a release must open, whole. The samples are never edited."""

import shutil
from pathlib import Path

import pytest

import crossvet
from crossvet.records.ndjson import read_rows
from crossvet.records.rows import AnswerRow, GradedRow, PromptRow
from fake_endpoint import chat, endpoint
from helpers import read, write

KINDS = {"prepare": PromptRow, "interview": AnswerRow, "eval": GradedRow}
ROW_FILES = [f"{stage}{kind}.ndjson" for stage in KINDS for kind in ("", "-choices")]


@pytest.fixture(autouse=True)
def _samples(tmp_path):
    shutil.copytree(Path(__file__).with_name("released") / "format-1", tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("name", ROW_FILES)
def test_rows_are_read_with_every_field(name):
    kind = KINDS[Path(name).stem.removesuffix("-choices")]
    assert [row.to_json() for row in read_rows(Path(name), kind)] == read(name)


@pytest.mark.parametrize(
    ("kind", "suite", "template"), [("", "suite.yaml", "template.json"), ("-choices", "choices.csv", None)]
)
def test_the_sources_give_the_stored_prompts_and_the_answers_the_stored_grades(kind, suite, template):
    assert read(crossvet.prepare(suite, template)) == read(f"prepare{kind}.ndjson")
    graded = read(crossvet.evaluate(f"interview{kind}.ndjson", output="again.ndjson"))
    for row, stored in zip(graded, read(f"eval{kind}.ndjson"), strict=True):
        del stored["grading"]
        assert row.items() >= stored.items()
    assert crossvet.diff("again.ndjson", f"eval{kind}.ndjson").answers == []
    assert crossvet.compare(["again.ndjson", f"eval{kind}.ndjson"]).pairs[0].delta == 0


def test_a_suite_with_tests_and_a_second_attempt_mean_what_they_did():
    stored = read("eval-attempt2.ndjson")
    assert [row.to_json() for row in read_rows(Path("eval-attempt2.ndjson"), GradedRow)] == stored
    assert [each.score.passed for each in crossvet.compare("eval-attempt2.ndjson").runs[0].by_attempt] == [
        0,
        1,
    ]
    [again] = read(crossvet.evaluate("eval-attempt2.ndjson"))
    assert (again["checks"], again["grading"]["suite"]) == (stored[0]["checks"], stored[0]["suite"])


def test_a_run_with_attempts_is_not_set_beside_a_plain_one_in_silence():
    with pytest.warns(UserWarning, match="had 2 attempts with feedback, and eval.ndjson had one"):
        crossvet.compare(["eval.ndjson", "eval-attempt2.ndjson"])


def test_the_params_mean_what_they_did():
    assert crossvet.load_params("params.json").given == read("interview.ndjson")[0]["params"]


def test_the_plan_runs():
    with endpoint(lambda _: chat("pass")) as (url, _):
        ran = crossvet.run("plan.yaml", overrides={"base_url": url})
    assert [(each.error, each.interviewed.answers) for each in ran.cells] == [(None, 4)] * 2


def test_an_unfinished_interview_is_still_known_by_its_fingerprint():
    """It was killed just before it was sorted, so nothing is left to ask."""
    saved = read("unfinished.ndjson.partial")
    target = crossvet.Target("m", base_url=saved[0]["run"]["options"]["base_url"])
    answers = crossvet.interview("prepare.ndjson", target, runtime="openai", output="unfinished.ndjson")
    assert read(answers) == saved[::-1]


def test_the_profile_gives_the_same_flags(cli):
    shown = cli(
        "params", "params.json", "--runtime", "command", "--info", '{"profile": "profile.json"}'
    ).stdout
    assert "-n=320" in shown


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("prepare.ndjson", ["interview", "--model", "m", "--input"]),
        ("interview.ndjson", ["evaluate", "--input"]),
        ("eval.ndjson", ["compare"]),
        ("eval.ndjson", ["diff", "eval-choices.ndjson"]),
    ],
)
def test_a_later_format_is_refused_by_name_whatever_its_fields(cli, name, command):
    write(Path(name), [{"format": 2, "question": "renamed"}])
    assert f"{name}:1: format 2 needs a later crossvet" in cli(*command, name, status=2).stderr
