"""Batches in flight together, and their shared opening."""

from contextlib import closing

import ctranslate2
import pytest
import torch
from crossvet_runtimes.ctranslate2.openings import FAMILIES
from crossvet_runtimes.ctranslate2.replicas import even_batches

from crossvet import Observer, Target, load_params
from crossvet.conformance.model import TEXT
from crossvet.engine.registry import find_runtime
from crossvet.stages.interview.interviewer import Interviewer
from model_families import make_family, plain_config

PROMPTS = ["<s>", "def", *(TEXT[: 30 + 4 * n] for n in range(20)), TEXT[:30]]
PARAMS = {"max_new_tokens": 48}


def tokens(rows):
    return [row["token_ids"] for row in rows]


@pytest.fixture
def calls(monkeypatch):
    """On two cores: the replicas, the prompts and the length of the opening, in each call of the engine."""
    threads = torch.get_num_threads()
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    found, generate = [], ctranslate2.Generator.generate_batch

    def noted(self, prompts, **options):
        found.append((self.num_generators, len(prompts), len(options["static_prompt"] or ())))
        return generate(self, prompts, **options)

    monkeypatch.setattr(ctranslate2.Generator, "generate_batch", noted)
    yield found
    # CTranslate2 sets torch's threads along with its own, and every later test would run on two.
    torch.set_num_threads(threads)


@pytest.mark.parametrize("keys", [{}, {"min_new_tokens": 20}, {"repetition_penalty": 1.3}], ids=str)
def test_replicas_give_the_tokens_of_one_prompt_at_a_time(ask, llama, calls, keys):
    rows = ask(Target(str(llama), batch_size=16), "ctranslate2", PROMPTS, PARAMS | keys)
    assert {replicas for replicas, _, _ in calls} == {2}
    assert max(size for _, size, _ in calls) <= 8
    assert any(opening for _, _, opening in calls) == ("repetition_penalty" not in keys)
    alone = Target(str(llama), batch_size=1, info={"intra_threads": 1})
    assert tokens(rows) == tokens(ask(alone, "ctranslate2", PROMPTS, PARAMS | keys))


@pytest.mark.parametrize(
    ("quant", "keys", "replicas"), [("int8", {}, 2), (None, {"temperature": 1}, 1)], ids=["int8", "sampled"]
)
def test_a_rerun_gives_the_same_tokens(ask, llama, calls, quant, keys, replicas):
    target = Target(str(llama), quant=quant, batch_size=16)
    first, again = (tokens(ask(target, "ctranslate2", PROMPTS, PARAMS | keys)) for _ in range(2))
    assert (first, calls[0][0]) == (again, replicas)


def test_a_full_device_shrinks_the_batches_and_changes_no_answer(ask, llama, calls, monkeypatch):
    expected = tokens(ask(llama, "ctranslate2", PROMPTS, PARAMS))
    generate = ctranslate2.Generator.generate_batch

    def cramped(self, prompts, **options):
        if len(prompts) > 4:
            raise MemoryError
        return generate(self, prompts, **options)

    assert max(size for _, size, _ in calls) > 4
    monkeypatch.setattr(ctranslate2.Generator, "generate_batch", cramped)
    assert tokens(ask(llama, "ctranslate2", PROMPTS, PARAMS)) == expected


def test_each_answer_streams_whole(ask, llama, calls):
    pieces, observer = [], Observer()
    observer.text = pieces.append
    rows = ask(llama, "ctranslate2", PROMPTS, PARAMS, stream=True, observer=observer)
    assert calls[0][0] == 2
    assert all(f"--- {row['name']}, python ---\n{row['answer']}\n\n" in "".join(pieces) for row in rows)


@pytest.mark.usefixtures("calls")
def test_the_model_loads_again_only_for_work_that_repays_it(llama, monkeypatch):
    loads, load = [], ctranslate2.Generator.__init__
    monkeypatch.setattr(
        ctranslate2.Generator,
        "__init__",
        lambda *each, **options: loads.append(options["inter_threads"]) or load(*each, **options),
    )
    with closing(Interviewer(find_runtime("ctranslate2"), Target(str(llama)), [], Observer())) as model:
        for count, length in ((16, 1), (8, 8), (1, 128), (16, 64), (20, 64)):
            model.answer(["def"], load_params({"max_new_tokens": length}), count)
    assert loads == [1, 2]


@pytest.mark.parametrize(("count", "in_flight", "replicas"), [(1, 32, 2), (33, 32, 2), (100, 30, 4)])
def test_the_batches_hold_each_prompt_once_and_keep_to_the_batch_size(count, in_flight, replicas):
    batches = even_batches(list(range(count)), in_flight, replicas)
    assert [each for batch in batches for each in batch] == list(range(count))
    assert all(0 < len(batch) <= in_flight // replicas for batch in batches)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_reads_an_opening_once_with_the_same_tokens(ask, llama, tmp_path, calls, family):
    model, prompts = make_family(family, tmp_path / family, llama, plain_config(family)), PROMPTS[2:12:3]
    together, alone = (
        tokens(ask(Target(str(model), batch_size=size), "ctranslate2", prompts, {"max_new_tokens": 8}))
        for size in (4, 1)
    )
    assert (together, calls[0][2] > 0) == (alone, True)


def test_prompts_past_a_sliding_window_are_read_whole(ask, llama, tmp_path, calls):
    model = make_family("mistral", tmp_path / "m", llama, plain_config("mistral") | {"sliding_window": 8})
    ask(model, "ctranslate2", PROMPTS[2:4], {"max_new_tokens": 1})
    assert calls == [(1, 2, 0)]
