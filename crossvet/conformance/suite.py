"""Tests a runtime against its own ledger: whatever it calls native or emulated must be exact."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar

import pytest

from crossvet.conformance.model import TEXT, make_model
from crossvet.conformance.reference import Reference
from crossvet.decoding.ledger import Ledger
from crossvet.decoding.params import FIRST_NAMES, Params
from crossvet.decoding.params_file import load_params
from crossvet.engine.abilities import Abilities
from crossvet.engine.protocol import Continuation, Prediction, Target
from crossvet.engine.registry import find_runtime
from crossvet.errors import InputError
from crossvet.observer import Observer
from crossvet.predictions.reader import EVERY_TOKEN
from crossvet.records.rows import AnswerRow, Choice, Message, Prompt
from crossvet.stages.interview.interviewer import Interviewer

Keys = Mapping[str, Any]

PROMPTS: Sequence[Prompt] = (
    "def",
    "the goat jumps over the",
    TEXT * 2,
    [Message(role="user", content="write it down")],
    TEXT[:90],
)
GREEDY: Sequence[Keys] = (
    {},
    {"do_sample": False, "temperature": 1.5, "top_p": 0.9},
    {"top_k": 1, "temperature": 1.5},
    {"min_new_tokens": 35},
    {"repetition_penalty": 1.5},
    {"repetition_penalty": 1.5, "min_new_tokens": 35},
    {"repetition_penalty": 3, "repeat_last_n": 8},
    {"repetition_penalty": 3, "repeat_last_n": 0},
    {"no_repeat_ngram_size": 2},
    {"presence_penalty": 1.5},
    {"frequency_penalty": -0.4},
    {"repetition_penalty": 1.3, "presence_penalty": -1, "frequency_penalty": 0.5},
)
BEAMS: Sequence[Keys] = (
    {"num_beams": 3, "num_return_sequences": 3},
    {"num_beams": 3, "length_penalty": 0},
    {"num_beams": 3, "min_new_tokens": 10},
    {"num_beams": 3, "repetition_penalty": 1.5},
    {"num_beams": 3, "no_repeat_ngram_size": 2},
    {"num_beams": 3, "repetition_penalty": 0.8, "presence_penalty": -0.5, "frequency_penalty": 0.2},
    {"num_beams": 3, "num_return_sequences": 3, "stop": ["e", "ro"]},
    {"num_beams": 4, "num_return_sequences": 4, "num_beam_groups": 2, "diversity_penalty": 1.5},
    {"num_beams": 3, "num_return_sequences": 3, "num_beam_groups": 3, "diversity_penalty": 0.6, "stop": "e"},
    {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1, "repetition_penalty": 1.5},
    {"num_beams": 3, "num_return_sequences": 3, "coverage_penalty": "wu", "beta": 0.5},
)
SAMPLING: Sequence[Keys] = (
    {"do_sample": True},
    {"temperature": 0.5},
    {"temperature": 2},
    {"temperature": 4, "top_k": 30},
    {"top_k": 4},
    {"temperature": 1.8, "top_p": 0.4},
    {"temperature": 0.6, "top_k": 9, "top_p": 0.7},
    {"temperature": 1.8, "min_p": 0.3},
    {"top_p": 0.6, "min_p": 0.08},
    {"top_k": 6, "repetition_penalty": 2},
)
CHOICES: Sequence[Sequence[tuple[str, str]]] = (
    [("the quick grey goat", " jumps over it."), ("the quick grey fox", " jumps over it.")],
    [("def", " total"), ("def", " total(prices):"), ("def", " label"), ("def", " x")],
    [(TEXT, "the goat"), (TEXT, "a lazy fox, and the user")],
)


class Conformance:
    """Subclass it as `TestSomething` and name the runtime. Override `target` to convert or serve the model.

    A test of a key that the ledger calls unsupported checks the refusal. One of an approximated key checks
    that it runs. Both are then reported as skipped, since nothing was compared with the reference.
    """

    runtime: ClassVar[str]
    draws: ClassVar[int] = 600
    """For each test of sampling. An engine that is slow to ask may take fewer, down to 40."""

    @pytest.fixture(scope="class")
    @classmethod
    def model(cls, tmp_path_factory: pytest.TempPathFactory) -> Path:
        return make_model(tmp_path_factory.mktemp("conformance"))

    @pytest.fixture(scope="class")
    @classmethod
    def target(cls, model: Path) -> Target:
        return Target(str(model), dtype="fp32")

    @pytest.fixture(scope="class")
    @classmethod
    def reference(cls, model: Path) -> Reference:
        return Reference(model)

    @pytest.fixture(scope="class")
    @classmethod
    def subject(cls, target: Target) -> Iterator["Subject"]:
        with closing(Subject(cls.runtime, target)) as subject:
            yield subject

    def test_the_ledger_names_real_keys_and_explains_itself(self, target: Target) -> None:
        runtime = find_runtime(self.runtime)
        for params in map(load_params, (*GREEDY, *BEAMS, *SAMPLING)):
            claims = runtime.translate(params, target)
            assert claims.keys() <= set(FIRST_NAMES.values())
            assert all(claim.note for claim in claims.values() if claim.status != "native")
        plain = Ledger.build(load_params({}), runtime.translate(load_params({}), target))
        assert not plain.having("unsupported"), "every runtime decodes greedily up to a limit"

    def test_an_engine_with_tested_versions_reports_its_own(self, subject: "Subject") -> None:
        (row,) = subject.exact_answers(["def"], load_params({"max_new_tokens": 1}))
        tested = Abilities.of(find_runtime(self.runtime)).tested_versions
        reported = row.run.versions if row.run else {}
        assert not tested or any(re.search(r"\d", reported.get(name, "")) for name in tested)

    @pytest.mark.parametrize("keys", GREEDY, ids=str)
    def test_greedy_tokens_in_a_mixed_batch(
        self, subject: "Subject", reference: Reference, keys: Keys
    ) -> None:
        params = load_params({"max_new_tokens": 40, **keys})
        rows = subject.exact_answers(PROMPTS, params)
        _assert_same(rows, [reference.greedy(prompt, params) for prompt in PROMPTS], reference, params)

    @pytest.mark.parametrize("keys", BEAMS, ids=str)
    def test_beams_in_a_mixed_batch(self, subject: "Subject", reference: Reference, keys: Keys) -> None:
        params = load_params({"max_new_tokens": 16, **keys})
        rows = subject.exact_answers(PROMPTS, params)
        _assert_same(
            rows, [beam for each in PROMPTS for beam in reference.beams(each, params)], reference, params
        )

    @pytest.mark.parametrize("keys", SAMPLING, ids=str)
    def test_first_token_frequencies(self, subject: "Subject", reference: Reference, keys: Keys) -> None:
        params, prompt = load_params({"max_new_tokens": 1, **keys}), TEXT[:90]
        rows = subject.exact_answers([prompt], params, self.draws)

        def label(text: str) -> str:
            return "" if text in reference.tokenizer.all_special_tokens else text  # endpoints leave them out

        expected: Counter[str] = Counter()
        for token, share in reference.first_token_shares(prompt, params).items():
            expected[label(reference.tokenizer.decode([token]))] += share * self.draws  # type: ignore[assignment]
        drawn = Counter(label(row.answer) for row in rows)
        assert drawn.keys() <= expected.keys()
        statistic, limit = _chi_squared(drawn, expected)
        assert statistic < limit

    def test_a_seed_repeats_and_another_differs(self, subject: "Subject") -> None:
        def answers(seed: int, prompts: Sequence[Prompt] = PROMPTS) -> list[str]:
            params = load_params({"temperature": 1, "max_new_tokens": 12, "seed": seed})
            return [row.answer for row in subject.exact_answers(prompts, params)]

        sampling = load_params({"temperature": 1, "max_new_tokens": 12})
        claim = subject.ledger(sampling).entries["seed"]
        if claim.status == "approximated":
            assert not any(row.error for row in subject.exact_answers(PROMPTS, sampling))
            pytest.skip("not compared: seed is approximated, and ran without an error")
        assert (first := answers(7)) == answers(7) != answers(8)
        if "repeats alone" in claim.note:
            assert first[:2] == answers(7, PROMPTS[:2])

    def test_stops_span_tokens_and_match_the_output_only(
        self, subject: "Subject", reference: Reference
    ) -> None:
        _assert_stops(subject, reference, lambda ids: {"stop": ["lazy fox", reference.tokenizer.decode(ids)]})

    def test_stops_given_as_tokens(self, subject: "Subject", reference: Reference) -> None:
        _assert_stops(subject, reference, lambda ids: {"stop_seqs": [ids]})

    def test_a_loop_is_ended(self, subject: "Subject", reference: Reference) -> None:
        # The penalty makes the model write one word for ever, and after this prompt it is a long one.
        prompt, keys = "label(wing,", {"max_new_tokens": 320, "frequency_penalty": -2, "stop_on_repeat": True}
        (row,) = subject.exact_answers([prompt], load_params(keys))
        whole = reference.tokenizer.decode(reference.greedy(prompt, load_params(keys)))
        assert (row.answer, row.finish, row.looped) == (reference.up_to_loop(whole), "stop", True)

    def test_chat_template_variables(self, subject: "Subject", reference: Reference) -> None:
        params = load_params({"max_new_tokens": 8, "chat_template_kwargs": {"opening": " def"}})
        rows = subject.exact_answers(PROMPTS[3:4], params)
        _assert_same(
            rows, [reference.greedy("user: write it down</s>assistant: def", params)], reference, params
        )

    def test_a_prompt_past_the_context_is_an_error_and_loses_no_other(self, subject: "Subject") -> None:
        long, short = subject.exact_answers([TEXT * 12, "def"], load_params({"max_new_tokens": 4}))
        assert (long.finish, long.answer, short.error) == ("error", "", None)

    def test_choices_are_scored_in_a_mixed_batch_or_refused(
        self, subject: "Subject", reference: Reference
    ) -> None:
        questions = [
            [Choice(context=context, continuation=rest, text=rest) for context, rest in own]
            for own in CHOICES
        ]
        if not Abilities.of(find_runtime(self.runtime)).can_score:
            with pytest.raises(InputError, match="cannot score"):
                subject.scores(questions)
            pytest.skip("not compared: it cannot score, and refused to")
        for row, choices in zip(subject.scores(questions), questions, strict=True):
            assert row.loglikelihoods == pytest.approx(list(map(reference.loglikelihood, choices)), abs=0.01)

    @pytest.mark.parametrize("count", [5, EVERY_TOKEN])
    def test_predictions_at_every_token_of_mixed_texts(
        self, subject: "Subject", reference: Reference, count: int
    ) -> None:
        if not Abilities.of(find_runtime(self.runtime)).can_predict:
            pytest.skip("not compared: it cannot predict")
        ids = tuple(reference.encode(TEXT))
        # The end token in the second text must not end it.
        spans = ((ids[:1], ids[1:30]), (ids[:40], (*ids[5:9], reference.end, *ids[:3])), (ids, ids[7:8]))
        for texts in ([Continuation(*span) for span in spans], [Continuation(*spans[-1])]):
            predictions = subject.predictions(texts, count)
            rows = [
                row for each in predictions for row in (each.logprobs if each.logits is None else each.logits)
            ]
            tokens = [token for text in texts for token in text.tokens]
            expected = [row for text in texts for row in reference.logits_along(text.context, text.tokens)]
            assert len(rows) == len(expected)
            for row, token, logits in zip(rows, tokens, expected, strict=True):
                if not isinstance(row, Mapping):
                    assert row.tolist() == pytest.approx(logits.tolist(), abs=0.01)
                    continue
                logprobs = logits.log_softmax(dim=0).tolist()
                last = sorted(logprobs, reverse=True)[:count][-1]
                assert {token, *(n for n, each in enumerate(logprobs) if each > last + 0.01)} <= row.keys()
                assert len(row) >= min(count, len(logprobs))
                assert row == pytest.approx({n: logprobs[n] for n in row}, abs=0.01)


class Subject:
    def __init__(self, name: str, target: Target) -> None:
        self._runtime, self._target = find_runtime(name), target
        ledgers = [
            self.ledger(load_params({"max_new_tokens": 40, **keys})) for keys in (*GREEDY, *BEAMS, *SAMPLING)
        ]
        self._interviewer = Interviewer(self._runtime, target, ledgers, Observer())

    def ledger(self, params: Params) -> Ledger:
        return Ledger.build(params, self._runtime.translate(params, self._target))

    def inexact_keys(self, params: Params) -> list[str]:
        ledger = self.ledger(params)
        # Any seed draws from the same distribution.
        return [
            *ledger.having("unsupported"),
            *(key for key in ledger.having("approximated") if key != "seed"),
        ]

    def exact_answers(
        self, prompts: Sequence[Prompt], params: Params, iterations: int = 1
    ) -> list[AnswerRow]:
        """Skips the test if the ledger does not promise exact ones, once what it does say has held."""
        if refused := self.ledger(params).having("unsupported"):
            with pytest.raises(InputError, match=next(iter(refused))):
                self._interviewer.answer(prompts, params)
            pytest.skip(f"not compared: {', '.join(refused)} is unsupported, and was refused")
        if inexact := self.inexact_keys(params):
            assert not any(row.error for row in self._interviewer.answer(prompts, params))
            pytest.skip(f"not compared: {', '.join(inexact)} is approximated, and ran without an error")
        return self._interviewer.answer(prompts, params, iterations)

    def scores(self, questions: Sequence[Sequence[Choice]]) -> list[AnswerRow]:
        return self._interviewer.score(questions)

    def predictions(self, texts: Sequence[Continuation], count: int) -> list[Prediction]:
        reader = self._interviewer.reader()
        assert reader.abilities.predict, "a runtime that can_predict has an engine that predicts"
        reader.load()
        return list(reader.abilities.predict(texts, count))

    def close(self) -> None:
        self._interviewer.close()


def _assert_stops(subject: Subject, reference: Reference, stop_at: Callable[[list[int]], Keys]) -> None:
    keys = {"max_new_tokens": 40}
    tokens = reference.greedy(PROMPTS[2], load_params(keys))
    (row,) = subject.exact_answers([PROMPTS[2]], load_params({**keys, **stop_at(tokens[3:6])}))
    assert (row.answer, row.finish) == (reference.tokenizer.decode(tokens[:3]), "stop")


def _assert_same(
    rows: Sequence[AnswerRow], expected: list[list[int]], reference: Reference, params: Params
) -> None:
    assert [row.error for row in rows] == [None] * len(expected)
    if rows[0].token_ids is not None:
        assert [row.token_ids for row in rows] == expected
    for row, tokens in zip(rows, expected, strict=True):
        whole = reference.tokenizer.decode(tokens)
        if cuts := [whole.index(stop) for stop in params.stop if stop in whole]:
            assert (row.answer, row.finish) == (whole[: min(cuts)], "stop")
        else:
            finish = "length" if len(tokens) == params.max_new_tokens else "eos"
            assert (row.answer, row.finish) == (whole, finish)


def _chi_squared(drawn: Counter[str], expected: Counter[str]) -> tuple[float, float]:
    """The statistic, and a value that a true sampler passes about once in 30,000 times."""
    cells, seen, due = [], 0, 0.0
    for text, count in expected.most_common():
        seen, due = seen + drawn[text], due + count
        if due >= 20:  # rare tokens are pooled
            cells.append((seen, due))
            seen, due = 0, 0.0
    cells[-1] = (cells[-1][0] + seen, cells[-1][1] + due)
    freedom = max(len(cells) - 1, 1)
    spread = 2 / (9 * freedom)
    limit = freedom * (1 - spread + 4 * math.sqrt(spread)) ** 3  # Wilson and Hilferty's, at four sigma
    return sum((seen - due) ** 2 / due for seen, due in cells), limit
