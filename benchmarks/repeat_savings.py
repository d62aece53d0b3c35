"""The tokens that `stop_on_repeat` would have saved in files of answers, and the grades that it would change.

A stop changes no token before it, so each answer is cut where a run with the key would have ended it.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import crossvet
from crossvet.decoding.stops import StopMatcher
from crossvet.engine.hub import locate
from crossvet.engine.tokenizer import HubTokenizer, IncrementalDecoder
from crossvet.records.ndjson import read_rows
from crossvet.records.rows import GRADE_FIELDS, AnswerRow, GradedRow

EXAMPLES = sorted((Path(__file__).parents[1] / "results/examples").glob("*.ndjson"))


def with_the_key(row: AnswerRow, tokenizer: HubTokenizer) -> AnswerRow:
    decoder, stops = (
        IncrementalDecoder(tokenizer),
        StopMatcher(crossvet.load_params({"stop_on_repeat": True})),
    )
    for count, token in enumerate(row.token_ids or [], 1):
        if stops.add(decoder.add(token), token):
            cut = {"answer": stops.text[: stops.cut], "finish": "stop", "looped": True}
            return row.model_copy(update=cut | {"completion_tokens": count})
    return row


def grades(rows: list[AnswerRow]) -> list[tuple[object, ...]]:
    with TemporaryDirectory() as scratch:
        answers = Path(scratch) / "answers.ndjson"
        bare = (
            {key: value for key, value in row.to_json().items() if key not in GRADE_FIELDS} for row in rows
        )
        answers.write_text("".join(f"{json.dumps(each)}\n" for each in bare))
        graded = read_rows(crossvet.evaluate(answers).path, GradedRow)
        return [((row.status, row.passed), row.cause) for row in graded]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=EXAMPLES, help="by default, results/examples")
    print("| Run | Answers | At the limit | Ended early | Tokens | Saved | Other grades | Other causes |")
    print("|---|---|---|---|---|---|---|---|")
    for path in parser.parse_args().files:
        rows = list(read_rows(path, AnswerRow))
        model = str(rows[0].model)
        tokenizer = HubTokenizer(crossvet.Target(model), locate(model))
        cut = [with_the_key(row, tokenizer) for row in rows]
        tokens, kept = (sum(row.completion_tokens or 0 for row in each) for each in (rows, cut))
        pairs = list(zip(grades(rows), grades(cut), strict=True))
        at_limit = sum(row.finish == "length" for row in rows)
        print(
            f"| {path.stem.removeprefix('eval_')} | {len(rows)} | {at_limit} "
            f"| {sum(row.looped for row in cut)} | {tokens:,} | {tokens - kept:,} ({1 - kept / tokens:.1%}) "
            f"| {sum(a[0] != b[0] for a, b in pairs)} | {sum(a[1] != b[1] for a, b in pairs)} |"
        )


if __name__ == "__main__":
    main()
