"""Around a notebook cell: what it starts from, what goes back to the kernel, and what stays with the run."""

from functools import partial
from typing import Any

import wrapt

from workbench.functions import random_states, shared_parameters
from workbench.functions.notebook_cell import Cell
from workbench.functions.worker import post_mortem
from workbench.jobs.context import Context
from workbench.store.files import Json, write_json


class Visit:
    def __init__(self, context: Context, cell: Cell, inputs: Json) -> None:
        self._context, self._namespace, self._states = context, cell.enter(inputs), dict(cell.random_states)
        self._inputs = {name: _lengths(value) for name, value in self._variables().items()}
        for module in self._states:
            wrapt.register_post_import_hook(partial(random_states.restore, self._states), module)

    def end(self, outputs: Json) -> Json:
        """The outputs, and the inputs that share their weights."""
        drawn = {name: state for name, state in random_states.take().items() if state != self._states.get(name, state)}
        if drawn:
            write_json(self._context.attempt.random_states, drawn)
        variables, named = self._variables(), self._inputs.keys() | outputs.keys()
        for names in shared_parameters.groups({name: own for name, own in variables.items() if name in named}):
            if not outputs.keys().isdisjoint(names):
                outputs = outputs | {name: variables[name] for name in names}
        sent = set().union(*map(shared_parameters.trainable_parts, outputs.values()))
        self._keep({name: value for name, value in variables.items() if name not in outputs}, sent)
        return outputs

    def _keep(self, left: Json, sent: set[int]) -> None:
        """Models that do not go back stay with the run, with the inputs that are tied to them or were added to."""
        kept = {
            name: own for name, own in left.items() if not sent.issuperset(map(id, shared_parameters.models_in(own)))
        }
        held = set().union(*map(shared_parameters.trainable_parts, kept.values()))
        for name in sorted(self._inputs.keys() & left.keys()):
            if _lengths(left[name]) != self._inputs[name] or (
                held and held & shared_parameters.trainable_parts(left[name])
            ):
                kept[name] = left[name]
        if kept:
            post_mortem.store(self._context, kept, [])

    def _variables(self) -> Json:
        return {name: value for name, value in self._namespace.items() if name[:2] != "__"}


def _lengths(value: Any) -> list[int]:
    """Of a list or a dict, and of the lists in a dict, which is how loops keep their histories."""
    parts = (
        [value, *value.values()]
        if isinstance(value, dict) and len(value) <= shared_parameters.LONGEST_LIST
        else [value]
    )
    return [len(part) for part in parts if isinstance(part, list | dict | set)]
