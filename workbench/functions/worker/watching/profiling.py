"""Count on which of the user's lines a thread is found, when it is looked at from another many times a second."""

import linecache
import re
from collections import Counter
from types import CodeType, FrameType

from workbench.functions.worker import stack
from workbench.jobs.redaction import Redactor
from workbench.store.files import Json

MOST_LINES = 2000  # that are counted
KEPT_LINES = 100  # that are written
LONGEST_CODE = 200
IMPORTING = "<frozen importlib"
GENERATED = re.compile("<string>|<eval_with_key>|torchinductor_")

Line = tuple[CodeType, int]


class Profile:
    def __init__(self) -> None:
        self._seconds = 0.0
        self._total: Counter[Line] = Counter()  # the time in a line, with the user's own functions that it calls
        self._own: Counter[Line] = Counter()  # and without
        self._texts: dict[Line, str] = {}

    def add(self, frames: list[FrameType], seconds: float) -> None:
        """Count a look at the stack, whose innermost frame comes first. Importing a library is not counted."""
        own = [frame for frame in frames if _is_written_by_the_user(frame)]
        lines = [(frame.f_code, frame.f_lineno or frame.f_code.co_firstlineno) for frame in own]
        if not own or any(IMPORTING in frame.f_code.co_filename for frame in frames[: frames.index(own[0])]):
            return
        self._seconds += seconds
        self._own[lines[0]] += seconds  # type: ignore[assignment]
        for line in set(lines):
            self._total[line] += seconds  # type: ignore[assignment]
        if len(self._total) > MOST_LINES:
            for line, _ in self._total.most_common()[MOST_LINES // 2 :]:
                del self._total[line], self._own[line]
            self._texts.clear()

    def summary(self, redactor: Redactor) -> Json:
        rows = []
        for line, seconds in self._total.most_common(KEPT_LINES):
            code, number = line
            if line not in self._texts:
                self._texts[line] = redactor.source(linecache.getline(code.co_filename, number).strip())[:LONGEST_CODE]
            place = {"file": stack.file_in_words(code), "line": number, "function": code.co_name}
            rows.append(place | {"code": self._texts[line], "seconds": seconds, "own_seconds": self._own[line]})
        return {"seconds": self._seconds, "lines": rows}


def _is_written_by_the_user(frame: FrameType) -> bool:
    """A comprehension counts as part of the line that has it."""
    return (
        stack.is_users(frame) and not stack.is_comprehension(frame) and not GENERATED.search(frame.f_code.co_filename)
    )
