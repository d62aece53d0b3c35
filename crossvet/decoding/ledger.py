"""The ledger: what a runtime does with each key that was given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from crossvet.decoding.params import SAMPLING_KEYS, Params
from crossvet.records.rows import KeyStatus, LedgerEntry


@dataclass(frozen=True)
class Support:
    """An adapter's statement about one key. `sent` holds the engine's arguments for it."""

    status: KeyStatus
    note: str = ""
    sent: Mapping[str, Any] = field(default_factory=dict)


def native(note: str = "", /, **sent: Any) -> Support:
    return Support("native", note, sent)


def emulated(note: str, /, **sent: Any) -> Support:
    return Support("emulated", note, sent)


def approximated(note: str, /, **sent: Any) -> Support:
    return Support("approximated", note, sent)


def unsupported(note: str) -> Support:
    return Support("unsupported", note)


@dataclass(frozen=True)
class Ledger:
    params: Params
    entries: Mapping[str, LedgerEntry]

    @classmethod
    def build(cls, params: Params, claims: Mapping[str, Support]) -> "Ledger":
        """A key that the adapter does not claim is unsupported, so none can be dropped by accident."""
        entries = {}
        for key, value in params.given.items():
            support = _CORE_ALONE.get(key) or claims.get(key, unsupported("this runtime cannot do it"))
            if reason := why_inert(key, params):
                support = Support("inert", reason)
            elif support.status != "native" and key not in _NEVER_OFF and params.is_off(key):
                support = Support("inert", "this value turns it off")
            entries[key] = LedgerEntry(
                value=value, status=support.status, sent=dict(support.sent), note=support.note
            )
        return cls(params, entries)

    def amended(self, claims: Mapping[str, Support]) -> "Ledger":
        rebuilt = Ledger.build(self.params, claims).entries
        return Ledger(
            self.params, {**self.entries, **{key: rebuilt[key] for key in rebuilt if key in claims}}
        )

    @property
    def arguments(self) -> dict[str, Any]:
        """Every entry's `sent`. Engines are called with these, so the ledger cannot drift from the call."""
        return {name: value for entry in self.entries.values() for name, value in entry.sent.items()}

    def having(self, status: KeyStatus) -> dict[str, LedgerEntry]:
        return {key: entry for key, entry in self.entries.items() if entry.status == status}

    def to_json(self) -> dict[str, Any]:
        return {key: entry.to_json() for key, entry in self.entries.items()}


_CORE_ALONE = {"reasoning_marks": emulated("crossvet reads the marks in the answer's text")}
_NEVER_OFF = ("seed", "max_new_tokens", "mirostat-lr", "mirostat-ent")
_MIROSTAT_SETTINGS = ("mirostat-lr", "mirostat-ent")
_BEAM_KEYS = ("length_penalty", "diversity_penalty", "coverage_penalty", "beta", "beam_length")


def why_inert(key: str, params: Params) -> str | None:
    if not params.samples:
        search = "the beam search is deterministic" if params.beams else "decoding is greedy"
        if key == "seed":
            return f"{search}; an answer repeats alone in float32, and in the same batch at lower precision"
        makes_it_greedy = key in params.greedy_keys and (key == "do_sample" or not params.beams)
        if key in ("do_sample", *SAMPLING_KEYS, *_MIROSTAT_SETTINGS) and not makes_it_greedy:
            return search
    if key in _BEAM_KEYS and not params.beams:
        return "there is only one beam"
    needs = {
        "repetition_penalty": (params.repeat_last_n != 0, "repeat_last_n is 0"),
        "repeat_last_n": (params.repetition_penalty != 1, "there is no repetition penalty"),
        "diversity_penalty": (params.num_beam_groups > 1, "there is only one group of beams"),
        "coverage_penalty": (params.beta > 0, "beta is 0"),
        "beta": (params.coverage_penalty == "wu", "there is no coverage penalty"),
        **dict.fromkeys(_MIROSTAT_SETTINGS, (params.mirostat > 0, "mirostat is off")),
    }
    is_met, reason = needs.get(key, (True, None))
    return None if is_met else reason
