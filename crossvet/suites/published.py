"""Suites that others publish: where they come from, and downloading them once."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from crossvet.errors import CrossvetError, first_line
from crossvet.files import cache_folder, write_lines


@dataclass(frozen=True)
class Publication:
    folder: str  # under $CROSSVET_DATA
    url: str  # of the folder
    sha256: Mapping[str, str]  # by file name


_CAN_AI_CODE = "https://raw.githubusercontent.com/the-crypt-keeper/can-ai-code/aa5a2f6"

PUBLISHED = {
    "junior-v2": Publication(
        "can-ai-code/junior-v2",
        f"{_CAN_AI_CODE}/junior-v2",
        {
            "factorial.yaml": "788d2080cababd5adf95614df8efcb942358a2be69144c97040bbbb6abbf39d0",
            "fib.yaml": "e711374055a5635f0f527607404c1006b63e461c2dbe30bc33d0dc60086c13f0",
            "gcd.yaml": "a820f6cf54e54f059255f05c05d8f96976ca35e99e1ff63c6545191083b1e016",
            "sanity.yaml": "ee62b25baadbc9187ad0f00befe4f19bf897508282e9004aa6c44117ffdb823a",
            "string.yaml": "eedf3ae65e335a27abf16535d46a38858da88570dcb7fb858a8f248df61442c2",
        },
    ),
    "senior": Publication(
        "can-ai-code/senior",
        f"{_CAN_AI_CODE}/senior",
        {
            "recursion.yaml": "7b4e6981d45e1a152ccf8bb65c153a4c33adfca6da0ac76572e15aee86c1ad48",
            "vm.yaml": "430dc2e0c7acb1cf4e653dcf4331d2e0baffd049c9376786702076a0a159d508",
        },
    ),
}


def obtain(publication: Publication) -> Path:
    """The suite's folder: the user's copy under $CROSSVET_DATA, or else the downloaded one."""
    data = os.environ.get("CROSSVET_DATA")
    if data and Path(data, publication.folder).is_dir():
        return Path(data, publication.folder)
    folder = cache_folder() / "suites" / publication.folder
    for name in publication.sha256:
        if not (folder / name).exists():
            write_lines(folder / name, [_download(publication, name)])
    return folder


def _download(publication: Publication, name: str) -> str:
    import httpx

    url = f"{publication.url}/{name}"
    by_hand = (
        f"Try again, or put {', '.join(publication.sha256)} into $CROSSVET_DATA/{publication.folder}/, "
        "with CROSSVET_DATA set to a folder of your choice."
    )
    try:
        content = httpx.get(url, follow_redirects=True, timeout=30).raise_for_status().content
    except httpx.HTTPError as error:
        raise CrossvetError(f"Could not download {url} ({first_line(error)}). {by_hand}") from error
    if hashlib.sha256(content).hexdigest() != publication.sha256[name]:
        raise CrossvetError(f"{url} did not have the expected checksum. {by_hand}")
    return content.decode()
