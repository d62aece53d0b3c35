"""Writes a Llama or GPT-2 model with a byte-level tokenizer as a float32 GGUF."""

import json

import gguf
from safetensors.numpy import load_file

from tiny_models import LORA_RANK, load


def write_gguf(model, path):
    network, tokenizer = load(model)
    config = network.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])

    _add_tokenizer(writer, tokenizer, config, "smollm")
    writer.add_chat_template(tokenizer.chat_template)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for name, parameter in network.named_parameters():
        weights = parameter.detach().numpy()
        # llama.cpp rotates neighbouring pairs, where transformers rotates the two halves of a head.
        if count := heads.get(name.split(".")[-2]):
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights)

    return _close(writer, path)


def write_gpt2(model, path):
    network, tokenizer = load(model)
    config = network.config
    writer = gguf.GGUFWriter(path, "gpt2")
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_context_length(config.n_positions)
    writer.add_embedding_length(config.n_embd)
    writer.add_block_count(config.n_layer)
    writer.add_feed_forward_length(4 * config.n_embd)
    writer.add_head_count(config.n_head)
    writer.add_layer_norm_eps(config.layer_norm_epsilon)
    _add_tokenizer(writer, tokenizer, config, "gpt-2")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config.n_layer)
    for name, parameter in network.named_parameters():
        weights = parameter.detach().numpy()
        if name.endswith(("c_attn.weight", "c_proj.weight", "c_fc.weight")):  # GPT-2 stores these transposed
            weights = weights.T.copy()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight", ".bias"]), weights)
    return _close(writer, path)


def _add_tokenizer(writer, tokenizer, config, splitting):
    ids = range(config.vocab_size)
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitting)
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    kinds = gguf.TokenType
    writer.add_token_types(
        [kinds.CONTROL if n in tokenizer.added_tokens_decoder else kinds.NORMAL for n in ids]
    )
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(config.eos_token_id)
    writer.add_add_bos_token(tokenizer.encode("a")[0] == config.bos_token_id)


def write_lora(adapter, path):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, LORA_RANK)
    for name, weights in load_file(adapter / "adapter_model.safetensors").items():
        writer.add_tensor(f"blk.0.attn_v.weight.{name.split('.')[-2].lower()}", weights)
    return _close(writer, path)


def _close(writer, path):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
