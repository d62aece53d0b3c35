"""Published private tests are base64 of zlib of a pickle of a JSON text.

A pickle is a program. This module reads its instructions as data, and refuses all but a single text.
"""

import binascii
import io
import pickletools
import zlib
from contextlib import suppress

from crossvet.errors import InputError
from crossvet.files import limits

_TEXTS = {"UNICODE", "SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"}
_AROUND_A_TEXT = {"PROTO", "FRAME", "MEMOIZE", "PUT", "BINPUT", "STOP"}
_STEP = 1 << 14  # characters of base64, which unpack to 13 MB at most
_START_BYTES = 64


def unpacked(packed: str, place: str) -> str:
    pickle, unpacker = io.BytesIO(), zlib.decompressobj()
    packed = packed.replace("\n", "")  # as some encoders wrap it
    try:
        for start in range(0, len(packed), _STEP):
            pickle.write(unpacker.decompress(binascii.a2b_base64(packed[start : start + _STEP])))
            _check_the_size(pickle.tell(), (start + _STEP) * 3 // 4, place)
        del packed
        pickle.seek(0)
        [text] = _texts(pickle, place)
    except (ValueError, zlib.error) as error:
        raise _broken(place) from error
    return text


def check_the_start(packed: str, place: str) -> None:
    """Quick, so that most bad files are refused before any work is done."""
    try:
        first = binascii.a2b_base64(packed[: 2 * _STEP].replace("\n", "")[:_STEP])
        start = zlib.decompressobj().decompress(first, _START_BYTES)
    except (ValueError, zlib.error) as error:
        raise _broken(place) from error
    with suppress(ValueError):  # the text goes on
        _texts(io.BytesIO(start), place)


def _texts(pickle: io.BytesIO, place: str) -> list[str]:
    texts: list[str] = []
    for count, (instruction, value, _) in enumerate(pickletools.genops(pickle)):
        if instruction.name in _TEXTS and not texts:
            texts.append(str(value))
        elif instruction.name not in _AROUND_A_TEXT or count > len(_AROUND_A_TEXT):
            raise InputError(
                f"{place}: this pickle holds more than one text, and could run code, so it is refused. "
                "Nothing in it has run. Give the tests as JSON."
            )
    return texts


def _check_the_size(size: int, packed_size: int, place: str) -> None:
    if size > limits.PROBLEM_TESTS:
        raise InputError(f"{place}: it unpacks to over {limits.PROBLEM_TESTS:,} bytes. Give fewer tests.")
    if size > limits.GZIP_GRACE + limits.GZIP_RATIO * packed_size:
        raise InputError(
            f"{place}: it unpacks to over {limits.GZIP_RATIO} times its size. "
            "If you trust it, give it as JSON."
        )


def _broken(place: str) -> InputError:
    return InputError(
        f"{place}: this is neither a JSON list nor base64 of zlib of a pickled text. Copy the file again."
    )
