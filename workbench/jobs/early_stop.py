"""Distinguish a trial that its sweep stopped early, for lagging behind, from a run that somebody stopped."""

from contextlib import suppress

from workbench.jobs.job import State
from workbench.store.files import read_json, write_json


def mark_as_stopped_early(state: State) -> None:
    """Write the mark into the attempt's stop file. A resumed run has a new attempt, and so no mark."""
    with suppress(OSError):  # the stop that follows reports a folder that cannot be written
        write_json(state.attempt.stop, {"early": True})


def status_in_words(state: State) -> str:
    """Return the status as every view and table shows it."""
    is_early = state.status == "stopped" and read_json(state.attempt.stop).get("early")
    return "stopped early" if is_early else state.status
