"""The paths that only a GPU takes, on models that are made here. Without a GPU these skip, even in CI."""

import os
from importlib.util import find_spec

import pytest

from crossvet import InputError, Target
from helpers import VLLM_ENVIRONMENT

torch = pytest.importorskip("torch")
# TEST_DEVICE=cpu tries these tests themselves on a machine without a GPU.
DEVICE = os.environ.get("TEST_DEVICE", "cuda")
pytestmark = pytest.mark.skipif(DEVICE == "cuda" and not torch.cuda.is_available(), reason="there is no GPU")
os.environ.update(VLLM_ENVIRONMENT)

PRECISE = {"temperature": 0.7, "top_k": 40, "top_p": 0.1, "repetition_penalty": 1.176, "repeat_last_n": 8}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    from crossvet.conformance import make_model

    return make_model(tmp_path_factory.mktemp("gpu"))


def target_for(runtime, model, **options):
    """Skips if this environment lacks the engine."""
    if runtime == "llamacpp":
        from crossvet_runtimes.llamacpp.server import Executable

        try:
            has_gpu = Executable.find(None).gpus
        except InputError as error:
            pytest.skip(str(error))
        if not find_spec("gguf") or (DEVICE == "cuda" and not has_gpu):
            pytest.skip("this needs the gguf package and a llama-server for the GPU")
        from gguf_writer import write_gguf

        model = write_gguf(model, model.with_suffix(".gguf"))
    elif not find_spec(runtime) or (runtime == "transformers" and not find_spec("accelerate")):
        pytest.skip(f"{runtime} is not installed")
    if runtime == "vllm":
        options["info"] = {"enforce_eager": True} | (
            {"gpu_memory_utilization": 0.2} if DEVICE == "cuda" else {}
        )
    return Target(str(model), **{"device": DEVICE, "dtype": "fp32", "context": 512, **options})


def reference_tokens(model, keys):
    from crossvet import load_params
    from crossvet.conformance.reference import Reference
    from model_families import PROMPTS

    reference = Reference(model)
    return PROMPTS, [reference.greedy(prompt, load_params(keys)) for prompt in PROMPTS]


@pytest.mark.parametrize("runtime", ["transformers", "ctranslate2", "vllm", "llamacpp"])
def test_greedy_tokens_are_the_references_and_the_row_names_the_device(ask, model, runtime):
    # On vLLM the n-gram ban takes crossvet's logits processor.
    keys = {"max_new_tokens": 8, "no_repeat_ngram_size": 1}
    prompts, expected = reference_tokens(model, keys)
    rows = ask(target_for(runtime, model), runtime, prompts, keys)
    assert [row["token_ids"] for row in rows] == expected
    assert rows[0]["run"]["device"] in (("cuda", "cuda:0", "gpu") if DEVICE == "cuda" else ("cpu",))


@pytest.mark.filterwarnings("ignore:.*approximated")
@pytest.mark.parametrize("runtime", ["transformers", "ctranslate2", "vllm", "llamacpp"])
def test_sampling_in_16_bits_repeats_with_its_seed(ask, model, runtime):
    target = target_for(runtime, model, dtype="auto" if DEVICE == "cpu" else "fp16")
    first, again = (ask(target, runtime, ["def"], PRECISE | {"max_new_tokens": 8})[0] for _ in range(2))
    assert (first["error"], first["token_ids"]) == (None, again["token_ids"])


@pytest.mark.filterwarnings("ignore:.*approximated")
def test_ctranslate2_takes_top_p_alone_over_a_large_vocabulary(ask, model, tmp_path):
    from tiny_models import load

    network, tokenizer = load.__wrapped__(model)
    tokenizer.add_tokens([f"word{number}" for number in range(9000)])
    network.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path / "wide")
    keys = {"top_p": 0.9, "max_new_tokens": 4}
    (row,) = ask(target_for("ctranslate2", tmp_path / "wide"), "ctranslate2", ["def"], keys)
    status = "approximated" if DEVICE == "cuda" else "native"
    assert (row["error"], row["run"]["ledger"]["top_p"]["status"]) == (None, status)


@pytest.mark.parametrize("runtime", ["transformers", "ctranslate2", "vllm", "llamacpp"])
def test_fidelity_to_a_reference_on_the_cpu(model, runtime, monkeypatch):
    import crossvet
    from in_process import InProcess
    from reading import answered

    monkeypatch.setattr("crossvet.plans.fidelity.ModelProcess", InProcess)
    settings = vars(target_for(runtime, model))
    plan = {"model": settings["model"], "reference": str(model)}
    plan["runtime"] = {"name": runtime, **{key: settings[key] for key in ("device", "dtype", "info")}}
    plan["reference_runtime"] = {"name": "transformers", "device": "cpu"}
    answers = answered("answers", Target(str(model), device="cpu"), prompts=4)
    (found,) = crossvet.fidelity(plan, answers=answers).candidates
    assert found.kl < 1e-3
    assert (found.device == "cpu") == (DEVICE == "cpu")


@pytest.mark.parametrize("family", ["qwen3_moe", "qwen3_5", "gemma3", "gpt_oss", "mistral3"])
def test_todays_models_give_the_tokens_of_a_slow_reference(ask, llama, tmp_path, family):
    from model_families import PROMPTS, make_family, slow_tokens

    folder = make_family(family, tmp_path / family, llama)
    rows = ask(target_for("transformers", folder), "transformers", PROMPTS, {"max_new_tokens": 8})
    assert [row["token_ids"] for row in rows] == slow_tokens(family, folder, PROMPTS, 8)


@pytest.mark.parametrize("runtime", ["transformers", "ctranslate2"])
def test_prompts_that_share_an_opening_take_turns_in_a_small_batch(ask, model, runtime):
    from crossvet import load_params
    from crossvet.conformance.model import TEXT
    from crossvet.conformance.reference import Reference

    prompts, keys = [TEXT[:length] for length in (40, 40, 55, 70, 90, 120, 200)], {"max_new_tokens": 80}
    rows, reference = ask(target_for(runtime, model, batch_size=3), runtime, prompts, keys), Reference(model)
    assert [row["token_ids"] for row in rows] == [
        reference.greedy(each, load_params(keys)) for each in prompts
    ]


@pytest.mark.parametrize("quant", ["int8", "nf4"])
def test_bitsandbytes_is_recorded(ask, model, quant):
    pytest.importorskip("bitsandbytes")
    (row,) = ask(target_for("transformers", model, quant=quant), "hf", ["def"], {"max_new_tokens": 2})
    assert row["run"]["dtype"].startswith(f"{quant}_")


@pytest.mark.skipif(DEVICE == "cpu", reason="--gpusplit needs a GPU")
def test_what_gpusplit_leaves_no_room_for_runs_on_the_cpu_and_says_so(ask, model):
    prompts, expected = reference_tokens(model, keys := {"max_new_tokens": 8})
    with pytest.warns(UserWarning, match="does not fit in the GPU memory given"):
        rows = ask(target_for("transformers", model, gpusplit="0.0008"), "hf", prompts, keys)
    assert ([row["token_ids"] for row in rows], "cpu" in rows[0]["run"]["device"]) == (expected, True)
