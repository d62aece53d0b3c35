"""Stands in for `trtllm-serve`: its published request fields and refusals, with transformers behind them."""

import threading
from typing import Any

import torch
import transformers
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from fake_endpoint import endpoint
from tiny_models import load


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class StreamOptions(Strict):
    include_usage: bool = True


class Sampling(Strict):
    """The fields of tensorrt_llm/serve/openai_protocol.py that bear on decoding, with its defaults."""

    model: str
    max_tokens: int = Field(ge=1)
    min_tokens: int = Field(0, ge=0)
    seed: int | None = None
    temperature: float = Field(1.0, ge=0)
    top_k: int = Field(0, ge=0)
    top_p: float = Field(1.0, ge=0, le=1)
    min_p: float = Field(0.0, ge=0, le=1)
    repetition_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    use_beam_search: bool = False
    best_of: int | None = None
    n: int = 1
    length_penalty: float = 1.0
    early_stopping: bool = False
    stream: bool = False
    stream_options: StreamOptions | None = None

    @model_validator(mode="after")
    def _agree(self):
        assert (self.best_of or self.n) >= self.n, "best_of is less than n"
        assert self.stream or not self.stream_options, "stream_options without stream"
        assert not (self.stream and self.use_beam_search), "the beams of a stream can change"
        return self


class Text(Sampling):
    prompt: str


class Chat(Sampling):
    messages: list[dict[str, str]]
    chat_template_kwargs: dict[str, Any] | None = None
    reasoning_effort: str = "low"


def trtllm_serve(model):
    network, tokenizer = load(model)
    end = tokenizer.eos_token_id
    network.generation_config = transformers.GenerationConfig(eos_token_id=end, pad_token_id=end)
    one_at_a_time = threading.Lock()

    def refusal(message):
        return 400, {"object": "error", "message": message, "type": "BadRequestError", "code": 400}

    def respond(request):
        try:
            asked = {"/v1/completions": Text, "/v1/chat/completions": Chat}[request.path](**request.body)
        except ValidationError as error:
            return 400, {"error": str(error)}
        with one_at_a_time:
            ids = _encode(tokenizer, asked)
            if len(ids) >= network.config.max_position_embeddings:
                return refusal("The prompt is longer than max_num_tokens")
            outputs = _generate(network, ids, asked)
        outputs = [tokens[: tokens.index(end)] if end in tokens else tokens for tokens in outputs]
        choices = [
            {
                "index": index,
                "finish_reason": "length" if len(tokens) == asked.max_tokens else "stop",
                **_content(asked, tokenizer.decode(tokens, skip_special_tokens=True)),
            }
            for index, tokens in enumerate(outputs)
        ]
        usage = {"prompt_tokens": len(ids), "completion_tokens": sum(map(len, outputs))}
        if asked.stream:
            return 200, [{"model": "served", "choices": choices}, {"choices": [], "usage": usage}]
        return 200, {"model": "served", "choices": choices, "usage": usage}

    return endpoint(respond)


def _encode(tokenizer, asked):
    if isinstance(asked, Text):
        return tokenizer.encode(asked.prompt)
    variables = asked.chat_template_kwargs or {}
    return tokenizer.apply_chat_template(asked.messages, add_generation_prompt=True, **variables)["input_ids"]


def _generate(network, ids, asked):
    arguments = {"max_new_tokens": asked.max_tokens, "min_new_tokens": asked.min_tokens}
    arguments |= asked.model_dump(include={"repetition_penalty"})
    if asked.use_beam_search:
        assert asked.temperature == 1, "TensorRT-LLM would scale the beams' logits"
        arguments |= {"num_beams": asked.best_of or asked.n, "num_return_sequences": asked.n}
        arguments |= asked.model_dump(include={"length_penalty", "early_stopping"})
    elif asked.top_k != 1:
        torch.manual_seed(asked.seed)
        arguments |= {
            "do_sample": True,
            **asked.model_dump(include={"temperature", "top_k", "top_p", "min_p"}),
        }
    inputs = torch.tensor([ids])
    return network.generate(inputs, attention_mask=torch.ones_like(inputs), **arguments)[
        :, len(ids) :
    ].tolist()


def _content(asked, text):
    if isinstance(asked, Text):
        return {"text": text}
    return {"delta" if asked.stream else "message": {"role": "assistant", "content": text}}
