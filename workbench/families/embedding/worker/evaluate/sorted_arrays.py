"""Searches and set operations on sorted arrays of integers."""

import numpy as np


def sorted_union(*arrays: np.ndarray) -> np.ndarray:
    """Return the distinct values of arrays of non-negative integers, sorted.

    Sorting is several times faster here than the hashing that `np.unique` does.
    """
    ascending = np.sort(np.concatenate(arrays))
    return ascending[np.diff(ascending, prepend=-1) > 0]


def find_in_sorted(ascending: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each value's index in a sorted array, and whether it is there. An absent value's index is arbitrary."""
    if not len(ascending):
        return np.zeros(len(values), np.int64), np.zeros(len(values), bool)
    indices = np.searchsorted(ascending, values).clip(max=len(ascending) - 1)
    return indices, ascending[indices] == values


def is_in_sorted(ascending: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return whether each value is in a sorted array."""
    _, is_present = find_in_sorted(ascending, values)
    return is_present


def expand_ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List every number of some ranges. Return the index of the range that each is in, and the numbers.

    The ranges 5:7 and 2:5 give [0, 0, 1, 1, 1] and [5, 6, 2, 3, 4].
    """
    lengths = stops - starts
    range_indices = np.repeat(np.arange(len(starts)), lengths)
    shifts = stops - np.cumsum(lengths)
    return range_indices, np.arange(len(range_indices)) + shifts[range_indices]


def count_earlier_equals(ascending: np.ndarray) -> np.ndarray:
    """Return how many equal values come before each value: [3, 3, 3, 8, 8] gives [0, 1, 2, 0, 1]."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)


def as_array(entities: range | np.ndarray) -> np.ndarray:
    """Turn a range of consecutive entities into an array. An array is returned as it is."""
    if isinstance(entities, range):
        return np.arange(entities.start, entities.stop)
    return entities
