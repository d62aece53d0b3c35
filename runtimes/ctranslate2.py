"""CTranslate2, in process."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from crossvet.decoding.ledger import Ledger, Support, approximated, emulated, native, unsupported
from crossvet.decoding.params import Params
from crossvet.engine.common import check_quant, core_claims
from crossvet.engine.findings import Finding, package_finding
from crossvet.engine.protocol import Engine, Target
from crossvet.engine.registry import require

from .cuda import ctranslate2_finding

_FIRST_TOKEN = (
    "counts the prompt except its first token; since models do not write BOS, that shows only on a prompt "
    "without BOS whose first token does not recur"
)
# At its default patience of 1 the search ends sooner than transformers' does, and finds other beams.
_BEAM_END = (
    "the search ends once twice this many beams have finished, where transformers ends it once no live "
    "beam looks better; on rare prompts the two find different beams"
)


class CTranslate2Runtime:
    name = "ctranslate2"
    options: Collection[str] = (
        *("revision", "tokenizer", "dtype", "quant", "device", "context", "batch_size", "info"),
        "trust_remote_code",
    )

    def translate(self, params: Params, target: Target) -> Mapping[str, Support]:
        check_quant(target, self.name, ("int8", "int16"))
        claims = {
            **core_claims(params),
            "max_new_tokens": native(max_length=params.max_new_tokens),
            "min_new_tokens": native(min_length=params.min_new_tokens),
            # sampling_topk defaults to 1, which is greedy at any temperature.
            "do_sample": native(sampling_topk=max(params.top_k, 0) if params.samples else 1),
            "temperature": (
                native(sampling_temperature=params.temperature, sampling_topk=max(params.top_k, 0))
                if params.samples
                else native(sampling_topk=1)
            ),
            "top_k": native(sampling_topk=max(params.top_k, 0)),
            "top_p": native(sampling_topp=params.top_p),
            **dict.fromkeys(
                ("min_p", "presence_penalty", "frequency_penalty"),
                unsupported("CTranslate2 lacks it, and lets nothing change its logits"),
            ),
            "repetition_penalty": _repetition_penalty(params),
            "repeat_last_n": approximated("CTranslate2 has no window, so the whole context is penalised"),
            "no_repeat_ngram_size": _ngram_ban(params),
            "seed": emulated("CTranslate2 has one generator, so an answer repeats only in the same batch"),
            "num_beams": native(_BEAM_END, beam_size=params.num_beams, patience=2)
            if params.beams
            else native(beam_size=1),
            "length_penalty": native(length_penalty=params.length_penalty),
            "num_return_sequences": native(num_hypotheses=params.num_return_sequences),
        }
        if params.repeat_last_n == 0:
            claims["repeat_last_n"] = emulated("no penalty is sent")
        if params.beams and params.min_new_tokens:
            claims["min_new_tokens"] = approximated(
                "with beams CTranslate2 bans the end token before it normalises",
                min_length=params.min_new_tokens,
            )
        if params.beams and params.samples:
            claims["do_sample"] = unsupported("crossvet does not sample beams on CTranslate2")
        return claims

    def open(self, target: Target, ledgers: Sequence[Ledger]) -> Engine:
        require("ctranslate2", "ctranslate2", "transformers")
        from .ctranslate2_engine import CTranslate2Engine

        return CTranslate2Engine(target)

    def diagnose(self) -> Iterator[Finding]:
        yield (engine := package_finding("ctranslate2", "ctranslate2", "transformers"))
        if not engine.fix:
            import ctranslate2

            yield ctranslate2_finding(ctranslate2.get_cuda_device_count())


# Unless the prompt is part of the result, CTranslate2's penalties skip as much of it as the batch's
# shortest prompt is long.


def _repetition_penalty(params: Params) -> Support:
    if not params.penalises_repeats:
        return native(repetition_penalty=1.0)
    sent = {"repetition_penalty": params.repetition_penalty, "include_prompt_in_result": True}
    if params.beams:
        return approximated(
            "with beams CTranslate2 penalises logits, not log-probabilities, and counts the prompt in a "
            "beam's length",
            **sent,
        )
    return native(_FIRST_TOKEN, **sent)


def _ngram_ban(params: Params) -> Support:
    if not params.no_repeat_ngram_size:
        return native(no_repeat_ngram_size=0)
    sent = {"no_repeat_ngram_size": params.no_repeat_ngram_size, "include_prompt_in_result": True}
    if params.beams:
        return approximated(
            "with beams CTranslate2 bans before it normalises, and counts the prompt in a beam's length",
            **sent,
        )
    return native("counts the prompt except the n-gram that starts it", **sent)
