"""Everything about an interview that can be checked before a model is touched."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

from crossvet.decoding.ledger import Ledger, Support
from crossvet.decoding.params import Params
from crossvet.decoding.params_file import ParamsSource, first_name, load_params, params_name
from crossvet.engine.common import DTYPES
from crossvet.engine.protocol import Runtime, Target
from crossvet.errors import InputError, suggest
from crossvet.observer import Observer
from crossvet.records.rows import LedgerEntry
from crossvet.records.secrets import public_address, without_secrets

_ALWAYS_GIVEN = ("seed", "max_new_tokens")


@dataclass(frozen=True)
class Decoding:
    """A params file as one runtime will carry it out."""

    name: str
    ledger: Ledger
    """Of the keys that are left after dropping."""
    dropped: Mapping[str, LedgerEntry]
    strict: bool = False

    @classmethod
    def settle(
        cls,
        runtime: Runtime,
        target: Target,
        source: ParamsSource,
        *,
        overrides: Mapping[str, object] | None = None,
        drop: Sequence[str] = (),
        strict: bool = False,
        scores: bool = False,
        observer: Observer | None = None,
    ) -> "Decoding":
        """With `scores`, the prompts are multiple choice."""
        name, asked = params_name(source), load_params(source, overrides)
        if scores:
            return cls(name, _scoring_ledger(runtime, target, asked, observer or Observer()), {})
        keys = [key for key in (first_name(key, "--drop") for key in drop) if key in asked.given]
        kept = load_params(asked, dict.fromkeys(keys))
        ledger = Ledger.build(kept, runtime.translate(kept, target))

        _refuse_inexact(runtime.name, name, ledger, strict)
        if observer:
            _warn_of_approximations(runtime.name, ledger.having("approximated"), observer)
        if observer and kept.num_beam_groups > 1 and not kept.diversity_penalty:
            observer.warn("With no diversity_penalty, every group finds the same beams. Set one, such as 1.")
        dropped = {
            key: LedgerEntry(value=asked.given[key], status="unsupported", sent={}, note="dropped by --drop")
            for key in keys
        }
        return cls(name, ledger, dropped, strict)

    def amended(self, runtime: str, claims: Mapping[str, Support], observer: Observer) -> "Decoding":
        """With what a loaded engine has to add, under the same rules as the runtime's own claims."""
        ledger = self.ledger.amended(claims)
        _refuse_inexact(runtime, self.name, ledger, self.strict)
        inexact = ledger.having("approximated").items()
        news = {key: entry for key, entry in inexact if entry != self.ledger.entries[key]}
        _warn_of_approximations(runtime, news, observer)
        return replace(self, ledger=ledger)


def _refuse_inexact(runtime: str, params: str, ledger: Ledger, strict: bool) -> None:
    if refused := ledger.having("unsupported") | (ledger.having("approximated") if strict else {}):
        reasons = "".join(f"\n  {key} is {entry.status}: {entry.note}" for key, entry in refused.items())
        flags = " ".join(f"--drop {key}" for key in refused if key not in _ALWAYS_GIVEN)
        way_round = f"go without: {flags}" if flags else "leave --strict out."
        raise InputError(
            f"{runtime} cannot do what the params '{params}' say:{reasons}\n"
            f"Choose another runtime (see `crossvet params`), or {way_round}"
        )


def _warn_of_approximations(runtime: str, entries: Mapping[str, LedgerEntry], observer: Observer) -> None:
    for key, entry in entries.items():
        observer.warn(f"{key} is approximated on {runtime}: {entry.note}.")


def _scoring_ledger(runtime: Runtime, target: Target, params: Params, observer: Observer) -> Ledger:
    if not getattr(runtime, "can_score", False):
        raise InputError(
            f"{runtime.name} cannot score multiple choice, which needs the log-likelihood of a given text. "
            "Use --runtime transformers, ctranslate2, vllm or llamacpp."
        )
    runtime.translate(Params(), target)  # it checks the target too
    if params.samples or params.beams:
        observer.warn("Multiple choice is scored, not written, so the params have no effect on it.")
    inert = {"status": "inert", "sent": {}, "note": "multiple choice is scored, not written"}
    return Ledger(
        params,
        {key: LedgerEntry.model_validate({"value": value, **inert}) for key, value in params.given.items()},
    )


def checked_target(runtime: Runtime, target: Target) -> Target:
    """Refuses each option that the runtime would otherwise ignore."""
    short_names = {long: short for short, long in DTYPES.items()}
    dtype = short_names.get(target.dtype, target.dtype)
    quant = short_names.get(target.quant or "", target.quant)
    if quant == "auto":
        quant = None
    if quant in DTYPES:
        if dtype not in ("auto", quant):
            raise InputError(f"--quant {quant} and --dtype {dtype} disagree. Give one of them.")
        dtype, quant = quant, None
    if dtype != "auto" and dtype not in DTYPES:
        raise InputError(f"Unknown --dtype {dtype}. {suggest(dtype, ['auto', *DTYPES])}")
    target = replace(target, dtype=dtype, quant=quant)
    if with_defaults := getattr(runtime, "with_defaults", None):
        target = with_defaults(target)
    for option, value in given_options(target).items():
        flag = "--" + option.replace("_", "-")
        if option not in runtime.options:
            raise InputError(f"{runtime.name} does not take {flag}. Leave it out, or choose another runtime.")
        if option in ("context", "batch_size") and isinstance(value, int) and value < 1:
            raise InputError(f"{flag} is {value}. Give 1 or more.")
    return target


def resumable_info(runtime: Runtime) -> tuple[str, ...]:
    return tuple(getattr(runtime, "resumable_info", ()))


def recorded_options(target: Target) -> dict[str, object]:
    """The options as rows hold them. Any header's value may be a secret, and so may parts of an address."""
    options = given_options(target)
    if target.base_url:
        options["base_url"] = public_address(target.base_url)
    if isinstance(headers := target.info.get("headers"), dict):
        options["info"] = {**target.info, "headers": sorted(headers)}
    return without_secrets(options)


def given_options(target: Target) -> dict[str, object]:
    default = Target(target.model)
    return {
        field.name: getattr(target, field.name)
        for field in fields(target)
        if getattr(target, field.name) != getattr(default, field.name)
    }
