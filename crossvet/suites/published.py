"""Suites that others publish: where they come from, and downloading them once."""

import gzip
import hashlib
import io
import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from crossvet.errors import CrossvetError, first_line
from crossvet.files import cache_folder, plain_name, read_text, write_lines


@dataclass(frozen=True)
class Publication:
    folder: str
    """Its place under $CROSSVET_DATA."""
    url: str
    """With `{name}` or `{stem}` for each file's."""
    sha256: Mapping[str, str]
    """Of each file's unpacked content, by name."""
    archived_in: str | None = None
    """If the address is a zip file's, the folder in it."""
    hub_dataset: str | None = None
    """In place of an address, for a set that is large and still growing. It has no checksums."""

    @property
    def plain_names(self) -> list[Path]:
        return [plain_name(Path(name)) for name in self.sha256]


_RAW = "https://raw.githubusercontent.com"
_CAN_AI_CODE = f"{_RAW}/the-crypt-keeper/can-ai-code/aa5a2f6"
_HUMANEVALPACK = Publication(
    "humanevalpack",
    _RAW + "/bigcode-project/octopack/e17a8f6470264286bc6a52eb8263582083bf3bf6"
    "/evaluation/create/humaneval-x/data/{stem}/data/humanevalpack.jsonl",
    {
        "js.jsonl": "04c86c1fac5f33818d9187cba278ed1dfc66cc259372dd8342126aa580fb7569",
        "python.jsonl": "b1376d72be4bd016a62ad043d9de3846edb8d63edf1222da802a31330c14c3a7",
    },
)

PUBLISHED = {
    "junior-v2": Publication(
        "can-ai-code/junior-v2",
        _CAN_AI_CODE + "/junior-v2/{name}",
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
        _CAN_AI_CODE + "/senior/{name}",
        {
            "recursion.yaml": "7b4e6981d45e1a152ccf8bb65c153a4c33adfca6da0ac76572e15aee86c1ad48",
            "vm.yaml": "430dc2e0c7acb1cf4e653dcf4331d2e0baffd049c9376786702076a0a159d508",
        },
    ),
    "humaneval": Publication(
        "humaneval",
        _RAW + "/openai/human-eval/6d43fb980f9fee3c892a914eda09951f772ad10d/data/{name}",
        {"HumanEval.jsonl.gz": "1d49078ba3e2b196b9344535bef34a43021f038fad9561d6ee7c53450609a6a2"},
    ),
    "humanevalplus": Publication(
        "humanevalplus",
        "https://github.com/evalplus/humanevalplus_release/releases/download/v0.1.10/{name}",
        {"HumanEvalPlus.jsonl.gz": "42526ec0e7d5f3ee0b06d6ced98f8c8bae3d76519151bfb3d36f79010645bd7f"},
    ),
    "mbppplus": Publication(
        "mbppplus",
        "https://github.com/evalplus/mbppplus_release/releases/download/v0.2.0/{name}",
        {"MbppPlus.jsonl.gz": "b54e762755248ca411b523c917fa9f93c07b5ff2966bf60b3917b853926a3dad"},
    ),
    "humanevalpack": _HUMANEVALPACK,
    "humanevalfix": _HUMANEVALPACK,
    "livecodebench": Publication("livecodebench", "", {}, hub_dataset="livecodebench/code_generation_lite"),
    "winogrande": Publication(
        "winogrande",
        "https://storage.googleapis.com/ai2-mosaic/public/winogrande/winogrande_1.1.zip",
        {"dev.jsonl": "1aeac79cf46a3dcbe59a71ca7e5372a1490cde2b4ae2387dc56f00378104d2e8"},
        archived_in="winogrande_1.1",
    ),
}
BY_TASK_ID = {
    "HumanEval": "humaneval",
    "Mbpp": "mbppplus",
    "Winogrande": "winogrande",
    "Python": "humanevalpack",
    "JavaScript": "humanevalpack",
}
"""The suite that a sample is for, by the start of its task's id, if nothing else says."""

_MBPP_TASKS = frozenset(f"Mbpp/{number}" for number in range(1, 975))


def is_retired(task: str, tasks: Iterable[str]) -> bool:
    """Each version of MBPP+ has kept fewer of MBPP's tasks, and samples were made for all of them."""
    return task in _MBPP_TASKS and not _MBPP_TASKS.isdisjoint(tasks)


def obtain(publication: Publication) -> Path:
    """The suite's folder: the user's copy under $CROSSVET_DATA, or else the downloaded one."""
    data = os.environ.get("CROSSVET_DATA")
    if data and Path(data, publication.folder).is_dir():
        return Path(data, publication.folder)
    if publication.hub_dataset:
        return _from_the_hub(publication.hub_dataset, publication.folder)
    folder = cache_folder() / "suites" / publication.folder
    for name in publication.sha256:
        if not (folder / name).exists():
            write_lines(folder / name, [_download(publication, name)], replaces=None)
    return folder


@cache
def _from_the_hub(dataset: str, folder: str) -> Path:
    """File by file, since some mirrors cannot list a tree. Without the Hub, the last download will do."""
    from huggingface_hub import dataset_info, hf_hub_download

    finished = cache_folder() / "suites" / f"{folder}.txt"  # so that a part is never taken for the whole
    try:
        names = [each.rfilename for each in dataset_info(dataset).siblings or ()]
        files = [
            hf_hub_download(dataset, name, repo_type="dataset") for name in names if name.endswith(".jsonl")
        ]
        write_lines(finished, [str(Path(files[0]).parent)], replaces=None)
        return Path(files[0]).parent
    except Exception as error:  # the Hub's client raises errors of many kinds
        if finished.exists() and (earlier := Path(read_text(finished))).is_dir():
            return earlier
        raise CrossvetError(
            f"Could not download the dataset {dataset} from the Hugging Face Hub ({first_line(error)}). Try "
            f"again, or set CROSSVET_DATA to a folder and save its .jsonl files in $CROSSVET_DATA/{folder}/."
        ) from error


def _download(publication: Publication, name: str) -> str:
    import httpx

    url = publication.url.format(name=name, stem=name.partition(".")[0])
    others = [other for other in publication.sha256 if other != name]
    by_hand = (
        "Try again, or set CROSSVET_DATA to a folder and save the file as "
        f"$CROSSVET_DATA/{publication.folder}/{name}"
        + (f", with {', '.join(others)} beside it." if others else ".")
    )
    try:
        content = httpx.get(url, follow_redirects=True, timeout=30).raise_for_status().content
        if publication.archived_in:
            content = zipfile.ZipFile(io.BytesIO(content)).read(f"{publication.archived_in}/{name}")
        content = gzip.decompress(content) if name.endswith(".gz") else content
    except (httpx.HTTPError, gzip.BadGzipFile, zipfile.BadZipFile, KeyError, EOFError, zlib.error) as error:
        raise CrossvetError(f"Could not download {url} ({first_line(error)}). {by_hand}") from error
    if hashlib.sha256(content).hexdigest() != publication.sha256[name]:
        raise CrossvetError(f"{url} did not have the expected checksum. {by_hand}")
    return content.decode()
