"""Set up a notebook cell in a worker, and decide afterwards which variables go to the kernel and which are stored."""

from functools import partial
from typing import Any

import wrapt

from workbench.functions import random_states
from workbench.functions.notebook_cell import Cell
from workbench.functions.shared_parameters import (
    LONGEST_LIST,
    group_names,
    models_in,
    trainable_ids,
    trainable_ids_of_all,
)
from workbench.functions.worker import post_mortem
from workbench.jobs.context import Context
from workbench.store.files import Json, write_json


class CellSession:
    """Make one before the cell is called, and call `finish` with what the cell returned."""

    def __init__(self, context: Context, cell: Cell, inputs: Json) -> None:
        self._context = context
        self._namespace = cell.enter(inputs)
        self._initial_random_states = dict(cell.random_states)
        self._input_lengths = {name: _lengths(value) for name, value in self._variables().items()}
        for module in self._initial_random_states:
            wrapt.register_post_import_hook(partial(random_states.restore, self._initial_random_states), module)

    def finish(self, outputs: Json) -> Json:
        """Return what goes to the kernel: the outputs, and the inputs that share parameters with them."""
        self._save_changed_random_states()
        variables = self._variables()
        candidates = self._input_lengths.keys() | outputs.keys()
        for names in group_names({name: value for name, value in variables.items() if name in candidates}):
            if not outputs.keys().isdisjoint(names):
                outputs = outputs | {name: variables[name] for name in names}
        unsent = {name: value for name, value in variables.items() if name not in outputs}
        self._store_models(unsent, trainable_ids_of_all(outputs.values()))
        return outputs

    def _save_changed_random_states(self) -> None:
        initial = self._initial_random_states
        current = random_states.capture()
        changed = {module: state for module, state in current.items() if module in initial and state != initial[module]}
        if changed:
            write_json(self._context.attempt.random_states, changed)

    def _store_models(self, unsent: Json, sent_ids: set[int]) -> None:
        """Store the models that do not go back, and the inputs that share their parameters or changed in length."""
        stored = {name: value for name, value in unsent.items() if not sent_ids.issuperset(map(id, models_in(value)))}
        stored_ids = trainable_ids_of_all(stored.values())
        for name in sorted(self._input_lengths.keys() & unsent.keys()):
            value = unsent[name]
            has_changed = _lengths(value) != self._input_lengths[name]
            if has_changed or (stored_ids and not stored_ids.isdisjoint(trainable_ids(value))):
                stored[name] = value
        if stored:
            post_mortem.store(self._context, stored, [])

    def _variables(self) -> Json:
        return {name: value for name, value in self._namespace.items() if name[:2] != "__"}


def _lengths(value: Any) -> list[int]:
    """Return the length of a collection, and of each collection in a dict, to notice a history that has grown."""
    parts = [value]
    if isinstance(value, dict) and len(value) <= LONGEST_LIST:
        parts += value.values()
    return [len(part) for part in parts if isinstance(part, list | dict | set)]
