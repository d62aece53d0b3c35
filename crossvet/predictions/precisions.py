"""How much noise an audit allows each precision. docs/audit.md has the measurements behind the figures.

Rounding makes a model pick its second choice now and then, as sampling at a low temperature would.
A precision's noise is that temperature.
"""

import re

_NOISE = {
    "float32": (r"(float|fp|f)32", 0.01),
    "float16": (r"(float|fp|f)16", 0.03),
    "bfloat16": (r"bf(loat)?16|q8_[01k]\w*|int16(_\w+)?", 0.16),
    "int8": (r"(int8|fp8|w8a8|8bit)(_\w+)?|q6_\w+", 0.55),
    "int4": (r"(int4|nf4|\w*fp4|awq|gptq|4bit|i?q[45])(_\w+)?", 0.9),
    "int3": (r"(int[23]|[it]?q[123])(_\w+)?", 2.0),
}
NOISE = {name: noise for name, (_, noise) in _NOISE.items()}
"""From the finest precision to the coarsest."""


def noise_of(precision: str) -> float | None:
    """By any of the names that runs record, such as `int8_float32` or `Q4_K_M`."""
    name = precision.strip().lower()
    return next((noise for pattern, noise in _NOISE.values() if re.fullmatch(pattern, name)), None)
