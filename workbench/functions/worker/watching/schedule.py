"""Choose the rounds to follow: many at first, so that short runs have some, and then as many as cost little."""

import time

FIRST_STEPS = (1, 2, 6, 14, 30)  # after so many of an optimizer's steps there is a sample, whatever it costs,
GROWTH = 0.5  # and from then on whenever they have grown by this share
SHARE_OF_TIME = 0.003  # the allowance for further samples
SHORTEST_GAP_SECONDS = 0.25  # between those
SAVED_SECONDS = 0.1  # the most of it that can be saved up, or borrowed to settle a doubt


class Schedule:
    def __init__(self) -> None:
        self.next_number = 0  # the step after which a sample is due, whatever it costs
        self._first_number = 0
        self._allowance, self._last_time = 0.0, time.monotonic()
        self._is_charged = self._has_doubts = False

    def start_again(self, number: int) -> None:
        """Sample a new optimizer closely too, unless the loop makes new ones all the time."""
        if number >= 2 * self._first_number:
            self._first_number = self.next_number = number

    def is_due(self, number: int) -> bool:
        """Return whether to follow the round after this step. If so, it counts as taken."""
        now = time.monotonic()
        allowance = min(SAVED_SECONDS, self._allowance + (now - self._last_time) * SHARE_OF_TIME)
        is_affordable = allowance > 0 and now - self._last_time >= SHORTEST_GAP_SECONDS
        is_scheduled = number >= self.next_number
        if not (is_scheduled or is_affordable or (self._has_doubts and allowance > -SAVED_SECONDS)):
            return False
        if is_scheduled:
            done = number - self._first_number
            later = next((steps for steps in FIRST_STEPS if steps > done), int(done * (1 + GROWTH)))
            self.next_number = self._first_number + later
        self._allowance, self._last_time, self._is_charged = allowance, now, not is_scheduled
        return True

    def note(self, seconds: float, *, has_doubts: bool) -> None:
        """Take note of what a sample has cost, and of whether it hints at a fault."""
        self._allowance -= seconds if self._is_charged else 0
        self._has_doubts = has_doubts
