"""Reads what a GGUF file says of itself. The `gguf` package takes seconds to, over a large vocabulary."""

import os
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

# By their numbers in `general.file_type`, under the names that llama-quantize takes.
FILE_TYPES = {
    0: "F32",
    1: "F16",
    32: "BF16",
    2: "Q4_0",
    3: "Q4_1",
    7: "Q8_0",
    8: "Q5_0",
    9: "Q5_1",
    10: "Q2_K",
    21: "Q2_K_S",
    11: "Q3_K_S",
    12: "Q3_K_M",
    13: "Q3_K_L",
    14: "Q4_K_S",
    15: "Q4_K_M",
    16: "Q5_K_S",
    17: "Q5_K_M",
    18: "Q6_K",
    19: "IQ2_XXS",
    20: "IQ2_XS",
    28: "IQ2_S",
    29: "IQ2_M",
    23: "IQ3_XXS",
    22: "IQ3_XS",
    26: "IQ3_S",
    27: "IQ3_M",
    24: "IQ1_S",
    31: "IQ1_M",
    25: "IQ4_NL",
    30: "IQ4_XS",
    36: "TQ1_0",
    37: "TQ2_0",
    38: "MXFP4_MOE",
    40: "Q1_0",
}
UNQUANTISED = ("F32", "F16", "BF16")

_TYPE_IN_NAME = re.compile(r"(?<![a-z0-9])(i?q\d\w*|b?f16|mxfp4)", re.IGNORECASE)
_FORMATS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_LONGEST_KEPT = 1000
_DAMAGE = (struct.error, LookupError, OverflowError, ValueError, OSError)


@dataclass(frozen=True)
class Header:
    architecture: str = ""
    file_type: str | None = None
    layers: int = 0

    @classmethod
    def read(cls, path: str) -> "Header":
        """Of a damaged file, as much as can be read. llama.cpp then says what is wrong with it."""
        keys: dict[str, Any] = {}
        with Path(path).open("rb") as file, suppress(*_DAMAGE):
            magic, _version, _tensors, count = struct.unpack("<4sIQQ", file.read(24))
            for _ in range(count if magic == b"GGUF" else 0):
                key = _value(file, _STRING)
                keys[key] = _value(file, _number(file, "I"))
        architecture = str(keys.get("general.architecture", ""))
        file_type = FILE_TYPES.get(keys.get("general.file_type", -1))
        return cls(architecture, file_type, keys.get(f"{architecture}.block_count", 0))

    @property
    def has_encoder(self) -> bool:
        return self.architecture.startswith("t5")  # the one such family that llama.cpp knows


def precision_of(path: str, file_type: str | None, bits: float) -> str:
    """The header outranks the file's name, which alone tells a publisher's own mix, such as Q4_K_XL."""
    if bits > 31:
        return "float32"
    named = "".join(_TYPE_IN_NAME.findall(Path(path).stem)[-1:]).upper()
    if file_type and (named in FILE_TYPES.values() or named[:2] != file_type[:2]):
        return file_type
    return named or f"{bits:.1f} bits"


def _number(file: BinaryIO, code: str) -> Any:
    return struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0]


def _value(file: BinaryIO, kind: int) -> Any:
    """Arrays and long texts are passed over."""
    if kind == _STRING:
        if (length := _number(file, "Q")) <= _LONGEST_KEPT:
            return file.read(length).decode(errors="replace")
        file.seek(length, os.SEEK_CUR)
    elif kind == _ARRAY:
        kind, count = _number(file, "I"), _number(file, "Q")
        if kind != _STRING:
            file.seek(count * struct.calcsize(_FORMATS[kind]), os.SEEK_CUR)
        for _ in range(count if kind == _STRING else 0):
            file.seek(_number(file, "Q"), os.SEEK_CUR)
    else:
        return _number(file, _FORMATS[kind])
    return None
