"""Tiny random-weight models of the families that people run, saved as their makers publish them."""

import shutil

import torch
import transformers
from safetensors.torch import load_file, save_file

from crossvet.conformance.model import TEXT

# They differ in length, and two are longer than any sliding window here.
PROMPTS = ["def", "the goat jumps over the", TEXT, "function label(wing, room) {", TEXT[:90]]
_IDS = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
_SHAPE = {
    "vocab_size": 160,
    "hidden_size": 128,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 64,
    "max_position_embeddings": 512,
    "initializer_range": 0.15,
    "tie_word_embeddings": False,
    **_IDS,
}
_EYES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
_SLIDING = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
_HYBRID = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
}
_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
_M_ROPE = {"rope_type": "default", "rope_theta": 1e4, "mrope_interleaved": True}
_QWEN_EYES = {"hidden_size": 32, "intermediate_size": 32, "depth": 1, "num_heads": 1, "out_hidden_size": 128}
_LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 32, "long_factor": [4.0] * 32}

CONFIGS = {
    "qwen3": _SHAPE,
    "qwen3_moe": _SHAPE | _EXPERTS,
    "qwen3_5": {
        "text_config": _SHAPE
        | _HYBRID
        | {"rope_parameters": _M_ROPE | {"mrope_section": [3, 3, 2], "partial_rotary_factor": 0.25}},
        "vision_config": _QWEN_EYES,
    },
    "gemma3": {
        "text_config": _SHAPE | _SLIDING | {"query_pre_attn_scalar": 64, "tie_word_embeddings": True},
        "vision_config": _EYES | {"image_size": 28, "patch_size": 14},
        "mm_tokens_per_image": 4,
    },
    "gpt_oss": _SHAPE
    | _SLIDING
    | {"num_local_experts": 4, "num_experts_per_tok": 2, "max_position_embeddings": 131072},
    "mistral3": {
        "text_config": _SHAPE | {"model_type": "mistral", "sliding_window": None},
        "vision_config": _EYES
        | {"model_type": "pixtral", "head_dim": 32, "image_size": 28, "patch_size": 14},
        "tie_word_embeddings": False,
    },
    "qwen3_vl": {
        "text_config": _SHAPE | {"rope_parameters": _M_ROPE | {"mrope_section": [12, 10, 10]}},
        "vision_config": _QWEN_EYES | {"deepstack_visual_indexes": [0]},
    },
    "lfm2": _SHAPE | {"layer_types": ["conv", "full_attention"]},
    "mamba2": _SHAPE | {"num_heads": 4, "n_groups": 1, "state_size": 16, "chunk_size": 16},
    "falcon_mamba": _SHAPE,
    "rwkv": _SHAPE | {"attention_hidden_size": 128, "context_length": 512},
    "minimax": _SHAPE | {"num_local_experts": 2, "layer_types": ["linear_attention", "full_attention"]},
    "recurrent_gemma": _SHAPE | {"block_types": ["recurrent", "attention"], "lru_width": 128},
    "phi3": _SHAPE | {"original_max_position_embeddings": 24, "rope_parameters": _LONG_ROPE},
}
TODAYS = ["qwen3", "qwen3_moe", "qwen3_5", "gemma3", "gpt_oss", "mistral3"]


def plain_config(name):
    """For any family with ordinary attention, and no window."""
    shape = _SHAPE | {"hidden_size": 64, "intermediate_size": 64, "head_dim": 32, "sliding_window": None}
    if name in ("gpt2", "gpt_bigcode", "gpt_neox"):
        del shape["num_key_value_heads"], shape["head_dim"]
    own = {
        "gpt2": {"scale_attn_by_inverse_layer_idx": True},
        "granite": {"attention_multiplier": 0.3, "logits_scaling": 2.0},
        "mixtral": {"num_local_experts": 4},
        "qwen2": {"vocab_size": 161},  # its tokenizer adds a token
        "qwen2_moe": _EXPERTS | {"shared_expert_intermediate_size": 64},
        "qwen3_moe": _EXPERTS,
        "smollm3": {"no_rope_layer_interval": 2},
    }
    return shape | own.get(name, {})


def make_family(name, folder, tokenizer_from, settings=None):
    config = transformers.AutoConfig.for_model(name, **settings or CONFIGS[name])
    torch.manual_seed(0)
    model = _kind(name).from_config(config)
    # Like a trained model, it ends its answers now and then.
    head = model.get_output_embeddings().weight.data
    head[2] *= 1.5
    if name == "gemma3":  # with its weights tied, it would only repeat the token that it is given
        norm = model.model.language_model.norm.weight.data
        norm.copy_(torch.randn_like(norm) - 1)
    model.generation_config.update(**_IDS)
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(tokenizer_from).save_pretrained(folder)
    return folder


def slow_tokens(name, folder, prompts, limit):
    """Greedy answers, one prompt at a time, with the whole text read anew for each token."""
    (logits_after, encode), answers = _reference(name, folder), {prompt: [] for prompt in prompts}
    for prompt, new in answers.items():
        ids = encode(prompt)
        while len(new) < limit and (token := int(logits_after(ids + new).argmax())) != _IDS["eos_token_id"]:
            new.append(token)
    return [list(answers[prompt]) for prompt in prompts]


def slow_gaps(name, folder, prompts, answers):
    """How far the logit of each token of these answers is below the reference's best."""
    logits_after, encode = _reference(name, folder)
    return [
        float((logits := logits_after(encode(prompt) + answer[:at])).max() - logits[token])
        for prompt, answer in zip(prompts, answers, strict=True)
        for at, token in enumerate(answer)
    ]


def slow_logits(name, folder, text):
    logits_after, _ = _reference(name, folder)
    rows = [logits_after([*text.context, *text.tokens[:at]]) for at in range(len(text.tokens))]
    return torch.stack(rows).numpy()


def _reference(name, folder):
    model = _kind(name).from_pretrained(folder, dtype="float32", attn_implementation="eager")

    @torch.inference_mode()
    def logits_after(ids):
        return model(torch.tensor([ids]), use_cache=False).logits[0, -1]

    return logits_after, transformers.AutoTokenizer.from_pretrained(folder).encode


def _kind(name):
    is_multimodal = "vision_config" in CONFIGS.get(name, {})
    return transformers.AutoModelForImageTextToText if is_multimodal else transformers.AutoModelForCausalLM


def with_weights_changed(source, folder, change, file="model.safetensors"):
    """A copy in which each weight has the name that `change` gives it, or is left out for None."""
    shutil.copytree(source, folder)
    weights = {change(name): weight for name, weight in load_file(source / file).items()}
    weights.pop(None, None)
    save_file(weights, folder / file, {"format": "pt"})
    return folder


DAMAGE = {
    "compiled": lambda name: f"_orig_mod.{name}",
    "headless": lambda name: None if name.startswith("lm_head") else name,
    "one short": lambda name: None if name == "model.layers.1.mlp.down_proj.weight" else name,
}
