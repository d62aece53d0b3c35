"""Both in-process engines, for real, on tiny models."""

import json
import shutil

import pytest
import torch

from crossvet import InputError, Observer, Target
from helpers import prompt_rows
from tiny_models import PROMPTS, TEXT, load, plain_transformers

pytestmark = [
    pytest.mark.parametrize("runtime", ["transformers", "ctranslate2"]),
    pytest.mark.filterwarnings("ignore:.*approximated", "ignore:The token limit"),
]
SAMPLING = {"temperature": 1.0, "top_k": 40, "top_p": 0.95, "max_new_tokens": 16}


def tokens(rows):
    return [row["token_ids"] for row in rows]


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"repetition_penalty": 1.5},
        {"no_repeat_ngram_size": 2},
        {"min_new_tokens": 70},
        {"min_new_tokens": 70, "repetition_penalty": 1.5},
        {"num_beams": 3, "num_return_sequences": 2, "max_new_tokens": 12},
    ],
    ids=str,
)
def test_a_mixed_batch_gives_the_tokens_of_plain_transformers(ask, llama, runtime, params):
    params = {"max_new_tokens": 90, **params}
    expected = [beam for prompt in PROMPTS for beam in plain_transformers(llama, prompt, **params)]
    assert tokens(ask(llama, runtime, PROMPTS, params)) == expected


def test_the_reference_prompts_end_at_different_times_and_feel_the_penalty(llama, runtime):
    plain = [plain_transformers(llama, prompt, max_new_tokens=90)[0] for prompt in PROMPTS]
    assert len(set(map(len, plain))) > 1
    assert plain[2] != plain_transformers(llama, PROMPTS[2], max_new_tokens=90, repetition_penalty=1.5)[0]


def test_a_one_token_prompt_does_not_disturb_its_batch(ask, gpt2, runtime):
    prompts = ["a", "the quick grey goat", "return wing"]
    expected = [plain_transformers(gpt2, prompt, max_new_tokens=10)[0] for prompt in prompts]
    assert tokens(ask(gpt2, runtime, prompts, {"max_new_tokens": 10})) == expected


@pytest.mark.parametrize("params", [{}, {"repetition_penalty": 1.3}, {"num_beams": 2}], ids=str)
def test_the_budget_is_cut_to_the_context_and_a_prompt_never_is(ask, gpt2, runtime, params):
    short, nearly_full, too_long = ask(gpt2, runtime, ["the goat", TEXT[:110], TEXT * 2], params)
    for row in (short, nearly_full):
        assert row["token_budget"] == 64 - row["prompt_tokens"]
        assert row["completion_tokens"] == row["token_budget"] or row["finish"] == "eos"
    assert (too_long["finish"], too_long["answer"]) == ("error", "")
    assert "context of 64" in too_long["error"]["message"]


def test_a_seed_repeats_and_another_differs(ask, llama, runtime):
    first, again, other = (tokens(ask(llama, runtime, PROMPTS, SAMPLING | {"seed": s})) for s in (7, 7, 8))
    assert first == again
    assert all(a != b for a, b in zip(first, other, strict=True))


@pytest.mark.parametrize("batch_size", [1, 8])
def test_samples_of_one_question_differ(ask, llama, runtime, batch_size):
    rows = ask(Target(str(llama), batch_size=batch_size), runtime, PROMPTS[:1], SAMPLING, iterations=4)
    assert [row["sample"] for row in rows] == [0, 1, 2, 3]
    assert len({row["answer"] for row in rows}) == 4


def test_an_answer_repeats_alone_where_the_ledger_says_so(ask, llama, runtime):
    rows = prompt_rows(PROMPTS)
    together = ask(llama, runtime, rows, SAMPLING)
    if "repeats alone" in together[0]["run"]["ledger"]["seed"]["note"]:
        assert tokens(ask(llama, runtime, rows[:1:-1], SAMPLING)) == tokens(together)[:1:-1]
    else:
        assert "only in the same batch" in together[0]["run"]["ledger"]["seed"]["note"]


def test_temperature_alone_samples_from_the_whole_vocabulary(ask, llama, runtime):
    rows = ask(llama, runtime, ["def"], {"temperature": 100, "max_new_tokens": 1}, iterations=300)
    assert len({tuple(ids) for ids in tokens(rows)}) > 100


@pytest.mark.parametrize(
    "keys", [{"top_k": 3}, {"top_p": 0.3}, {"temperature": 0.5, "top_k": 9, "top_p": 0.7}]
)
def test_sampling_draws_exactly_the_tokens_that_the_keys_keep(ask, llama, runtime, keys):
    network, tokenizer = load(llama)
    logits = network(**tokenizer("def", return_tensors="pt")).logits[0, -1] / keys.get("temperature", 1)
    best = logits.topk(keys.get("top_k", len(logits)))
    shares = best.values.softmax(0)
    kept = best.indices[shares.cumsum(0) - shares < keys.get("top_p", 2)]
    rows = ask(llama, runtime, ["def"], keys | {"max_new_tokens": 1}, iterations=300)
    assert {(ids or [2])[0] for ids in tokens(rows)} == set(kept.tolist())


def test_generation_config_lends_only_its_end_ids(ask, llama, runtime, tmp_path):
    expected = [plain_transformers(llama, prompt, max_new_tokens=20)[0] for prompt in PROMPTS]
    second_end = expected[0][5]
    model = shutil.copytree(llama, tmp_path / "opinionated")
    opinions = {
        "do_sample": True,
        "temperature": 2.0,
        "repetition_penalty": 2.0,
        "no_repeat_ngram_size": 1,
        "num_beams": 2,
        "suppress_tokens": [expected[1][0]],
        "eos_token_id": [2, second_end],
    }
    (model / "generation_config.json").write_text(json.dumps(opinions))
    rows = ask(model, runtime, PROMPTS, "greedy", overrides={"max_new_tokens": 20})
    assert tokens(rows) == [ids[: ids.index(second_end)] if second_end in ids else ids for ids in expected]
    assert rows[0]["finish"] == "eos"


def test_chat_messages_get_the_chat_template_and_its_variables(ask, llama, runtime):
    messages = [{"role": "user", "content": "write it down"}]
    rows = [{"name": "Q", "language": "python", "prompt": messages}]
    assert tokens(ask(llama, runtime, rows, {"max_new_tokens": 8})) == plain_transformers(
        llama, messages, max_new_tokens=8
    )
    (plain,) = ask(llama, runtime, ["<s>user: write it down</s>assistant: def"], {"max_new_tokens": 8})
    (row,) = ask(llama, runtime, rows, {"max_new_tokens": 8, "chat_template_kwargs": {"opening": " def"}})
    assert row["prompt_digest"] == plain["prompt_digest"]


def test_an_answer_continues_its_prompt_to_the_letter(ask, llama, runtime):
    tokenizer = load(llama)[1]
    rows = ask(llama, runtime, ["the goat"], {"temperature": 2, "max_new_tokens": 3}, iterations=30)
    for row in rows:
        whole = tokenizer.encode("the goat", add_special_tokens=False) + row["token_ids"]
        assert "the goat" + row["answer"] == tokenizer.decode(whole)
    assert any(row["answer"].startswith(" ") for row in rows)


def test_stops_cut_the_answer(ask, llama, runtime):
    params = {"max_new_tokens": 20, "min_new_tokens": 20}
    (whole,) = ask(llama, runtime, PROMPTS[1:2], params)
    stop = whole["answer"][9:15]
    (by_text,) = ask(llama, runtime, PROMPTS[1:2], params | {"stop": ["goat jumps", stop]})
    assert (by_text["answer"], by_text["finish"]) == (whole["answer"].partition(stop)[0], "stop")
    (by_ids,) = ask(llama, runtime, PROMPTS[1:2], params | {"stop_seqs": [whole["token_ids"][4:6]]})
    assert by_ids["token_ids"] == whole["token_ids"][:6]
    assert (
        by_ids["answer"]
        == ask(llama, runtime, PROMPTS[1:2], params | {"stop_seqs": [whole["token_ids"][4:7]]})[0]["answer"]
    )
    assert whole["answer"].startswith(by_ids["answer"])


class Recorder(Observer):
    def __init__(self):
        self.pieces, self.notes, self.steps = [], [], []

    @property
    def progress(self):
        return sum(self.steps)

    def note(self, message):
        self.notes.append(message)

    def text(self, piece):
        self.pieces.append(piece)

    def advance(self, answers):
        self.steps.append(answers)


@pytest.mark.parametrize(
    "params", [SAMPLING | {"stop": "e"}, SAMPLING, {"num_beams": 2, "max_new_tokens": 9}]
)
def test_streaming_shows_each_answer_whole_and_changes_none(ask, llama, runtime, params):
    seen = Recorder()
    rows = ask(llama, runtime, PROMPTS, params, stream=True, observer=seen)
    assert tokens(rows) == tokens(ask(llama, runtime, PROMPTS, params))
    for row in rows:
        assert f"--- {row['name']}, python ---\n{row['answer']}\n\n" in "".join(seen.pieces)
    assert len(seen.pieces) > len(rows) or params != SAMPLING
    assert seen.progress == pytest.approx(len(rows))


@pytest.mark.parametrize(
    "keys", [{}, {"num_beam_groups": 2, "diversity_penalty": 0.2}, {"stop": "ro"}], ids=str
)
def test_beams_stream_what_they_share_and_then_each_whole(ask, llama, runtime, keys):
    params, early = {"num_beams": 2, "num_return_sequences": 2, "max_new_tokens": 30, **keys}, 0
    for prompt in PROMPTS:
        seen = Recorder()
        first, second = ask(llama, runtime, [prompt], params, stream=True, observer=seen)
        assert "".join(seen.pieces) == (
            f"--- Q0, python ---\n{first['answer']}\n\n--- Q0, python, sample 1 ---\n{second['answer']}\n\n"
        )
        assert seen.progress == pytest.approx(2)
        assert not any("cannot stream" in note for note in seen.notes)
        early += len(seen.pieces) - 2
    assert early > 2 * len(PROMPTS)


def test_only_a_search_that_cannot_stream_says_so(ask, llama, runtime):
    params, seen = {"num_beams": 2, "max_new_tokens": 9}, Recorder()
    if runtime == "transformers":
        ask(llama, runtime, PROMPTS, params | {"do_sample": True}, stream=True, observer=seen)
    else:
        ask(
            Target(str(llama), info={"own_beams": True}), runtime, PROMPTS, params, stream=True, observer=seen
        )
    assert len(seen.pieces) == len(PROMPTS)
    assert any("cannot stream" in note for note in seen.notes)


def test_progress_moves_while_beams_agree_on_nothing(ask, llama, runtime):
    params, seen = {"num_beams": 2, "num_return_sequences": 2, "num_beam_groups": 2}, Recorder()
    params |= {"diversity_penalty": 50, "min_new_tokens": 9, "max_new_tokens": 9}
    ask(llama, runtime, ["def"], params, observer=seen)
    assert seen.steps == pytest.approx([0.2] * 10)


def test_auto_is_float32_on_a_cpu_whatever_the_checkpoint_says(ask, llama, runtime, tmp_path):
    model = shutil.copytree(llama, tmp_path / "says-bf16")
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | {"dtype": "bfloat16"}))
    rows = ask(Target(str(model), device="cpu"), runtime, PROMPTS, {"max_new_tokens": 90})
    assert rows[0]["run"]["dtype"] == "float32"
    assert tokens(rows) == [plain_transformers(llama, prompt, max_new_tokens=90)[0] for prompt in PROMPTS]


def test_a_gpu_is_used_if_there_is_one(ask, llama, runtime):
    (row,) = ask(llama, runtime, ["def"], {"max_new_tokens": 1})
    assert row["run"]["device"] == ("cuda:0" if torch.cuda.is_available() else "cpu")
    with pytest.raises(InputError, match="--device cuda:99"):
        ask(Target(str(llama), device="cuda:99"), runtime, ["def"], {})


def test_a_folder_without_weights_is_named(ask, llama, runtime, tmp_path):
    model = shutil.copytree(llama, tmp_path / "hollow", ignore=shutil.ignore_patterns("*.safetensors"))
    with pytest.raises(InputError, match="hollow could not be loaded"):
        ask(model, runtime, ["def"], {})
    assert not list(tmp_path.glob("*.partial"))
