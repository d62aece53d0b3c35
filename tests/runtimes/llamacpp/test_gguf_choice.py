import pytest
from crossvet_runtimes.llamacpp.model import Gguf, choose

from crossvet import InputError

FILES = [
    *("README.md", "mmproj-f16.gguf", "m-bf16.gguf", "m-f16.gguf", "m.Q4_K.gguf", "m.q4_k_m.gguf"),
    *("Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"),
]


@pytest.mark.parametrize(
    ("quant", "file"),
    [("Q4_K_M", "m.q4_k_m.gguf"), ("Q4_K", "m.Q4_K.gguf"), ("F16", "m-f16.gguf"), ("q8_0", FILES[-2])],
)
def test_a_quantisation_picks_one_file(quant, file):
    assert choose("repo", FILES, quant) == file


@pytest.mark.parametrize("quant", [None, "Q2_K"])
def test_otherwise_the_files_are_listed(quant):
    with pytest.raises(InputError, match=r"It has m-bf16\.gguf"):
        choose("repo", FILES, quant)


def test_a_folder_takes_the_same_suffix(tmp_path):
    for name in FILES[:6]:
        (tmp_path / name).touch()
    assert Gguf.find(f"{tmp_path}:Q4_K_M").download() == str(tmp_path / "m.q4_k_m.gguf")
    with pytest.raises(InputError, match="no such file"):
        Gguf.find("absent.gguf")


BOTH = ["m-q4_k_m-00001-of-00002.gguf", "m-q4_k_m-00002-of-00002.gguf", "m-q4_k_m.gguf"]


@pytest.mark.parametrize(
    ("ending", "file"), [("Q4_K_M", BOTH[2]), (None, BOTH[2]), (BOTH[2], BOTH[2]), (BOTH[0], BOTH[0])]
)
def test_a_whole_file_stands_for_its_split_twin_unless_that_is_named(ending, file):
    assert choose("repo", BOTH, ending) == file


@pytest.mark.parametrize(
    ("suffix", "quant", "file", "to_make"),
    [
        ("", "Q4_K_M", "m.q4_k_m.gguf", None),
        ("", "Q6_K", "m-f16.gguf", "Q6_K"),
        (":BF16", "Q4_K_M", "m-bf16.gguf", "Q4_K_M"),
    ],
)
def test_a_quantisation_is_made_only_if_it_is_absent_or_its_source_is_named(
    tmp_path, suffix, quant, file, to_make
):
    for name in FILES[:6]:
        (tmp_path / name).touch()
    found = Gguf.find(f"{tmp_path}{suffix}", quant)
    assert (found.download(), found.quant) == (str(tmp_path / file), to_make)
