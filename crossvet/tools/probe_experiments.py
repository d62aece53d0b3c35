"""One experiment for each key, judged from the answers alone. They suit any model that can copy a line."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol

from crossvet.records.rows import AnswerRow

KeyVerdict = Literal["honoured", "ignored", "differs", "refused"]
Result = tuple[KeyVerdict, str]
PromptKind = Literal["open", "copy", "brief", "code"]

DRAWS = 16
HOT: dict[str, Any] = {"temperature": 2.0}
_LENGTH = 16


class Undecided(Exception):
    """This model's answers cannot show whether the key works."""


class Bench(Protocol):
    def ask(self, kind: PromptKind, keys: dict[str, Any], count: int = 1) -> Sequence[AnswerRow]: ...

    def is_in_prompt(self, kind: PromptKind, text: str) -> bool: ...


def _text(bench: Bench, kind: PromptKind, length: int = _LENGTH, **keys: Any) -> str:
    return bench.ask(kind, {"max_new_tokens": length, **keys})[0].answer


def _draws(bench: Bench, kind: PromptKind = "open", **keys: Any) -> list[str]:
    return [row.answer for row in bench.ask(kind, {"max_new_tokens": 1, **keys}, DRAWS)]


def _narrows(bench: Bench, most: int, **keys: Any) -> Result:
    """At a high temperature, the keys should leave at most this many first tokens."""
    wide, narrow = len(set(_draws(bench, **HOT))), len(set(_draws(bench, **HOT | keys)))
    if wide <= most + 2:
        raise Undecided(f"only {wide} different tokens in {DRAWS} draws at temperature 2")
    settings = ", ".join(f"{key} {value}" for key, value in keys.items())
    evidence = f"{wide} different tokens in {DRAWS} draws at temperature 2, and {narrow} with {settings}"
    return "honoured" if narrow <= most else "ignored" if narrow >= wide - 3 else "differs", evidence


def max_new_tokens(bench: Bench) -> Result:
    short, long = (bench.ask("open", {"max_new_tokens": limit})[0] for limit in (3, _LENGTH))
    count = short.completion_tokens
    if (count or 0) > 3 or (count is None and short.answer == long.answer):
        return "ignored", f"a limit of 3 gave {count or 'as many'} tokens"
    if short.finish != "length":
        raise Undecided("the answer ended before the limit")
    return "honoured" if count in (3, None) else "differs", f"a limit of 3 gave {count or 'fewer'} tokens"


def min_new_tokens(bench: Bench) -> Result:
    usual = bench.ask("brief", {"max_new_tokens": 32})[0]
    if usual.finish != "eos" or usual.completion_tokens is None:
        raise Undecided("the model did not end a short answer by itself")
    least = usual.completion_tokens + 4
    count = (
        bench.ask("brief", {"max_new_tokens": least + 1, "min_new_tokens": least})[0].completion_tokens or 0
    )
    evidence = f"an answer of {usual.completion_tokens} tokens had {count} with a minimum of {least}"
    return (
        "honoured" if count >= least else "ignored" if count == usual.completion_tokens else "differs",
        evidence,
    )


def do_sample(bench: Bench) -> Result:
    return _narrows(bench, 1, do_sample=False)


def temperature(bench: Bench) -> Result:
    cold, hot = (len(set(_draws(bench, temperature=value))) for value in (0.02, 2.0))
    evidence = f"{cold} different tokens in {DRAWS} draws at 0.02, and {hot} at 2"
    if cold <= 3 < hot - 2:
        return "honoured", evidence
    return "ignored" if abs(hot - cold) <= 3 else "differs", evidence


def top_k(bench: Bench) -> Result:
    return _narrows(bench, 2, top_k=2)


def top_p(bench: Bench) -> Result:
    verdict, evidence = _narrows(bench, 1, top_p=0.0001)
    # One token has most of the weight until temperature flattens it, so top-p that comes first keeps one.
    commonest = Counter(_draws(bench, "copy", **HOT)).most_common(1)[0][1]
    if (
        verdict == "honoured"
        and commonest < DRAWS / 4
        and len(set(_draws(bench, "copy", **HOT, top_p=0.55))) == 1
    ):
        return "differs", "it is applied before temperature: top_p 0.55 at temperature 2 left one token"
    return verdict, evidence


def min_p(bench: Bench) -> Result:
    return _narrows(bench, 1, min_p=0.999)


def mirostat(bench: Bench) -> Result:
    return _narrows(bench, 3, **{"mirostat": 2, "mirostat-ent": 0.1})


def seed(bench: Bench) -> Result:
    # The second differs from the first only in a key that changes nothing, so that it is really asked.
    first, again, other = _draws(bench, **HOT), _draws(bench, **HOT, seed=0), _draws(bench, **HOT, seed=1)
    if len(set(first)) <= 2:
        raise Undecided("the draws hardly vary")
    same = sum(a == b for a, b in zip(first, again, strict=True))
    evidence = f"{same} of {DRAWS} draws repeated with the same seed"
    if first == other:
        return "ignored", "another seed gave the same draws"
    return "honoured" if same == DRAWS else "ignored" if same < DRAWS / 2 else "differs", evidence


def _copied_token(bench: Bench) -> str:
    token = _text(bench, "copy", 1)
    if not token.strip() or not bench.is_in_prompt("copy", token):
        raise Undecided("the model does not copy from its prompt")
    return token


def _counts_the_prompt(bench: Bench, **keys: Any) -> Result:
    """The next token is one from the prompt, so the keys should displace it."""
    copied, chosen = _copied_token(bench), _text(bench, "copy", 1, **keys)
    if chosen != copied:
        return "honoured", f"{copied!r}, which is in the prompt, gave way to {chosen!r}"
    if all(_text(bench, kind, **keys) == _text(bench, kind) for kind in ("copy", "open")):
        return "ignored", "answers that repeat themselves did not change"
    return "differs", f"it skips the prompt: later tokens changed, but {copied!r} was still copied first"


def repetition_penalty(bench: Bench) -> Result:
    return _counts_the_prompt(bench, repetition_penalty=10)


def no_repeat_ngram_size(bench: Bench) -> Result:
    return _counts_the_prompt(bench, no_repeat_ngram_size=2)


def repeat_last_n(bench: Bench) -> Result:
    copied = _copied_token(bench)
    windowed = _text(bench, "copy", 1, repetition_penalty=10, repeat_last_n=2)
    if _text(bench, "copy", 1, repetition_penalty=10) == copied:
        raise Undecided("the repetition penalty does not reach the prompt")
    if windowed == copied:
        return "honoured", f"{copied!r} was spared once it lay outside a window of 2"
    return "ignored", f"{copied!r} was penalised although it lay outside a window of 2"


def _output_penalty(key: str) -> Callable[[Bench], Result]:
    def experiment(bench: Bench) -> Result:
        changes = (
            _text(bench, kind, **{key: value}) != _text(bench, kind)
            for kind in ("open", "copy")
            for value in (2, -2)
        )
        if not any(changes):
            return "ignored", "neither 2 nor -2 changed an answer"
        if seed(bench)[0] == "honoured" and _draws(bench, "copy", **HOT, **{key: -2}) != _draws(
            bench, "copy", **HOT
        ):
            return "differs", "it counts the prompt: first tokens changed, before there was any output"
        return "honoured", "it changed later tokens and left the first alone"

    return experiment


def _stops(bench: Bench, whole: AnswerRow, **keys: Any) -> Result:
    row = bench.ask("open", {"max_new_tokens": _LENGTH, **keys})[0]
    evidence = f"{whole.answer!r} became {row.answer!r}"
    if row.answer == whole.answer:
        return "ignored", evidence
    return "honoured" if whole.answer.startswith(row.answer) and row.finish == "stop" else "differs", evidence


def stop(bench: Bench) -> Result:
    whole = bench.ask("open", {"max_new_tokens": _LENGTH})[0]
    if len(whole.answer) < 16:
        raise Undecided("the answer is too short to stop")
    return _stops(bench, whole, stop=whole.answer[8:16])


def stop_seqs(bench: Bench) -> Result:
    whole = bench.ask("open", {"max_new_tokens": _LENGTH})[0]
    return _stops(bench, whole, stop_seqs=[(whole.token_ids or [])[2:4] or [0]])


def stop_after_code(bench: Bench) -> Result:
    row = bench.ask("code", {"max_new_tokens": 96, "stop_after_code": True})[0]
    if row.finish != "stop":
        raise Undecided("the model wrote no closed block with a function in 96 tokens")
    return "honoured", "the answer ended at the fence that closed its function"


def stop_on_repeat(bench: Bench) -> Result:
    row = bench.ask("copy", {"max_new_tokens": 128, "stop_on_repeat": True})[0]
    if not row.looped:
        raise Undecided("the model did not go on repeating a line for 128 tokens")
    return "honoured", f"a line that kept repeating was ended after {len(row.answer)} characters"


def num_beams(bench: Bench) -> Result:
    rows = bench.ask("open", {"max_new_tokens": 8, "num_beams": 3, "num_return_sequences": 3})
    count = len({row.answer for row in rows})
    verdict: KeyVerdict = "honoured" if count == 3 else "ignored" if count == 1 else "differs"
    return verdict, f"a width of 3 gave {count} different beams"


def length_penalty(bench: Bench) -> Result:
    short, long = (_text(bench, "brief", num_beams=3, length_penalty=value) for value in (-4, 4))
    if len(short) == len(long):
        raise Undecided("the best beam was as long at -4 as at 4")
    evidence = f"the best beam had {len(short)} characters at -4, and {len(long)} at 4"
    return "honoured" if len(short) < len(long) else "differs", evidence


def diversity_penalty(bench: Bench) -> Result:
    def first_tokens(penalty: float) -> int:
        keys = dict.fromkeys(("num_beams", "num_beam_groups", "num_return_sequences"), 3)
        rows = bench.ask("open", {"max_new_tokens": 1, **keys, "diversity_penalty": penalty})
        return len({row.answer for row in rows})

    # Groups of one beam agree unless they are pushed apart. Plain beams never do.
    weak, strong = first_tokens(1e-6), first_tokens(100)
    evidence = f"3 groups chose {weak} different first tokens under a slight penalty, and {strong} under 100"
    return "honoured" if (weak, strong) == (1, 3) else "ignored" if weak == strong else "differs", evidence


EXPERIMENTS: dict[str, Callable[[Bench], Result]] = {
    **{
        experiment.__name__: experiment
        for experiment in (
            *(max_new_tokens, min_new_tokens, do_sample, temperature, top_k, top_p, min_p, seed),
            *(repetition_penalty, repeat_last_n, no_repeat_ngram_size, stop, stop_seqs, stop_after_code),
            *(stop_on_repeat, num_beams, length_penalty, diversity_penalty, mirostat),
        )
    },
    "num_return_sequences": num_beams,
    "num_beam_groups": diversity_penalty,
    "presence_penalty": _output_penalty("presence_penalty"),
    "frequency_penalty": _output_penalty("frequency_penalty"),
}
