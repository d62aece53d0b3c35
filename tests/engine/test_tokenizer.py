import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossvet import InputError, Target
from crossvet.engine.hub import locate
from crossvet.engine.tokenizer import HubTokenizer, IncrementalDecoder
from crossvet.records.rows import Message

HELLO = [Message(role="user", content="the goat")]


def tokenizer_of(model):
    return HubTokenizer(Target(str(model)), locate(str(model)))


@pytest.mark.parametrize("text", ["the goat", "<s>the goat", "<s><s>the goat", ""])
def test_a_prompt_has_exactly_one_bos(llama, text):
    ids = tokenizer_of(llama).encode(text)
    assert ids[0] == 1
    assert ids.count(1) == 1


@pytest.mark.parametrize(
    "template", ["{{ bos_token }}{{ messages[0].content }}", "{{ messages[0].content }}"]
)
def test_so_has_a_chat_whether_or_not_its_template_writes_one(llama, template):
    tokenizer = tokenizer_of(llama)
    ids = tokenizer.encode(tokenizer.render_chat(HELLO, {"chat_template": template}))
    assert (ids[0], ids.count(1)) == (1, 1)


def test_a_model_that_takes_no_bos_gets_none(gpt2):
    assert 0 not in tokenizer_of(gpt2).encode("the goat")


def test_a_model_without_a_chat_template_is_told_what_to_use(gpt2):
    with pytest.raises(InputError, match=r"no chat template.*completion-input"):
        tokenizer_of(gpt2).render_chat(HELLO, {})


def test_text_survives_being_decoded_token_by_token(gpt2):
    tokenizer = tokenizer_of(gpt2)

    @given(st.text(st.characters(codec="utf-8", exclude_characters="\ufffd")))
    def check(text):
        decoder = IncrementalDecoder(tokenizer)
        assert "".join(map(decoder.add, tokenizer.encode(text))) == text

    check()
