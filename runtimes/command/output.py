"""Finds the answer in a program's output, as it comes."""

from .process import CutShort, ProgramFailed
from .profile import Profile


class Output:
    def __init__(self, profile: Profile, prompt: str) -> None:
        self._profile = profile
        self._echo = prompt if profile.echoes_prompt else ""
        self._echoed = 0
        self._held = ""
        self.answer = ""
        self._given = 0
        self.has_end_marker = False
        self.has_end_text = False

    def add(self, text: str) -> str:
        """The answer's next piece. What may prove to be the program's closing words is held back."""
        text = self._held + text
        cut = max(len(text) - len(self._profile.end_marker + self._profile.trailer), 0)
        self._held = text[cut:]
        self._take(text[:cut])
        settled = len(self.answer) - (0 if self.has_end_text else len(self._profile.end_text))
        start, self._given = self._given, max(self._given, settled)
        return self.answer[start : self._given]

    def end(self) -> None:
        last, marker = self._held.removesuffix(self._profile.trailer), self._profile.end_marker
        self.has_end_marker = bool(marker) and last.endswith(marker)
        self._take(last.removesuffix(marker))
        if self.has_end_text:
            return
        if not all(map(_may_be_dropped, self._echo[self._echoed :])):
            raise ProgramFailed(
                "ended before it had echoed the prompt. Shorten the prompt to fit the model's context.", False
            )
        if not self._held.endswith(self._profile.trailer):
            raise CutShort(
                f"did not end its output with {self._profile.trailer!r}, so the answer may be cut short. "
                "Check the profile's trailer, or raise its attempts.",
                True,
            )

    def _take(self, text: str) -> None:
        start = 0
        while start < len(text) and self._echoed < len(self._echo):
            due = self._echo[self._echoed]
            if text[start] == due:
                start, self._echoed = start + 1, self._echoed + 1
            elif text[start] == " " and not self._echo[: self._echoed].strip(" "):
                start += 1  # SentencePiece puts a space before the first word
            elif _may_be_dropped(due):
                self._echoed += 1
            else:
                raise ProgramFailed(
                    f"printed {text[start : start + 20]!r} where it should echo the prompt's "
                    f"{self._echo[self._echoed :][:20]!r}. Check echoes_prompt in the profile.",
                    False,
                )
        if self.has_end_text:
            return
        self.answer += text[start:]
        if (end_text := self._profile.end_text) and (end := self.answer.find(end_text, self._given)) >= 0:
            self.answer, self.has_end_text = self.answer[:end], True


def _may_be_dropped(character: str) -> bool:
    """llama2.c does not print a token that is one byte, unless it is visible ASCII or white space."""
    return not (" " <= character <= "~" or character in "\t\n\v\f\r")
