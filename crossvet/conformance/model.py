"""A Llama with random weights that any engine can load in a moment."""

from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

TEXT = (
    "def total(prices): return sum(price for price in prices if price > low) "
    "function label(wing, room) { return wing + room; } "
    "the quick grey goat jumps over a lazy fox, and the user asks the assistant to write it down. "
)
CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}assistant:{{ opening | default('') }}{% endif %}"
)


def llama_config(vocabulary_size: int, context: int) -> Any:
    return transformers.LlamaConfig(
        vocab_size=vocabulary_size,
        hidden_size=128,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        max_position_embeddings=context,
        initializer_range=0.15,
        bos_token_id=1,
        eos_token_id=2,
    )


def make_model(folder: Path, seed: int = 0) -> Path:
    """Its `generation_config.json` asks for sampling and penalties, none of which may leak in."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    # ASCII alone, so that whatever it writes is text.
    alphabet = ["\N{LATIN CAPITAL LETTER C WITH DOT ABOVE}", *map(chr, range(33, 127))]
    trainer = trainers.BpeTrainer(
        vocab_size=160,
        special_tokens=["<unk>", "<s>", "</s>"],
        initial_alphabet=alphabet,
        show_progress=False,
    )
    core.train_from_iterator([TEXT], trainer)
    core.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        unk_token="<unk>",
        bos_token="<s>",
        eos_token="</s>",
        chat_template=CHAT_TEMPLATE,
    )
    torch.manual_seed(seed)
    model = transformers.LlamaForCausalLM(llama_config(len(tokenizer), context=1024))
    # Like a trained model, it has no liking for the first two tokens, and ends its answers now and then.
    model.lm_head.weight.data[:2] = 0
    model.lm_head.weight.data[2] *= 1.8
    model.generation_config.update(
        do_sample=True, temperature=1.7, top_k=7, top_p=0.6, repetition_penalty=1.9
    )
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
