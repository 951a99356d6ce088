"""Turn the edges that were given to `model.embed` into edges of the model's graph, matching entities by name.

A name that the fitting type lacks is a new entity. It is numbered after all old ones, whatever its type.
"""

import numpy as np
import pyarrow as pa

from workbench.data.worker.named import NO_ENTITY, SEVERAL_ENTITIES
from workbench.errors import InputError, suggest
from workbench.families.embedding.worker.embed import TRAIN_AGAIN
from workbench.families.embedding.worker.evaluate.naming import are_columns_swapped, look_up_in_each_type
from workbench.families.embedding.worker.stored import StoredModel
from workbench.graphs.layout import DEFAULT_RELATION
from workbench.graphs.worker.edges import Edges, groups_of
from workbench.graphs.worker.named import NamedGraph


class Matching:
    """`splits` has the edges of the graph `given`, in the model's numbers.

    For each new entity, `new_types` has its type, and `new_sources` its number in `given`.
    """

    def __init__(self, model: StoredModel, given: NamedGraph) -> None:
        self._model, self._given = model, given
        self._graph: NamedGraph = model.graph
        self._entities = look_up_in_each_type(given.names, self._graph)  # [the model's types, given entities]
        self._is_swapped = are_columns_swapped(given, self._graph)
        # Where types share names, as numbered users and items do, a name does not show which end it belongs at.
        self._names_show_types = not self._graph.is_typed or (
            not _has_columns_named_like(given, self._graph)
            and len(self._graph.names.unique()) == len(self._graph.names)
        )
        oriented = {split: self._oriented(Edges.join(given.edge_file(split).blocks())) for split in given.num_edges}

        names = given.names.dictionary_encode().indices.to_numpy()  # `given` may have a name in several types
        _, first_with_name = np.unique(names, return_index=True)
        everything = Edges.join(oriented.values())
        types = np.concatenate([self._graph.relation_types[end][everything.relation] for end in ("head", "tail")])
        sources = np.concatenate([everything.head, everything.tail])
        self._refuse_ambiguous(sources, types)
        is_new = self._entities[types, sources] == NO_ENTITY
        keys = types[is_new].astype(np.int64) * len(names) + first_with_name[names[sources[is_new]]]
        keys, numbers = np.unique(keys, return_inverse=True)
        self.new_types, self.new_sources = np.divmod(keys, len(names))
        self._refuse_two_types()
        self._entities[types[is_new], sources[is_new]] = self._graph.num_entities + numbers
        self.splits = {split: self._renumbered(edges) for split, edges in oriented.items()}

    def name_of(self, entity: int) -> str:
        if entity < self._graph.num_entities:
            return self._graph.names[entity].as_py()
        return self.new_names[entity - self._graph.num_entities].as_py()

    @property
    def new_names(self) -> pa.Array:
        return self._given.names.take(self.new_sources).cast(self._graph.names.type)

    def _oriented(self, edges: Edges) -> Edges:
        """Give each edge the model's relation, and put its ends in that relation's order. Entities stay as given."""
        parts = []
        for relation, members in groups_of(edges.relation):
            part = edges.take(members)
            options = self._options(relation)
            misfits = np.array([self._misfits(part, *option) for option in options])
            choices, least = misfits.argmin(axis=0), misfits.min(axis=0)
            numbers, is_turned = np.array(options)[choices].T
            self._check_fit(part, numbers, (misfits == least) & (np.array(options)[:, :1] != numbers), is_turned)
            part = _turned(part, is_turned)._replace(relation=numbers)
            parts.append(part)
            if self._graph.directed and not self._given.directed:
                types = self._graph.relation_types
                parts.append(part.take((types["head"] == types["tail"])[numbers] & (part.head != part.tail)).reversed())
        return Edges.join(parts)

    def _options(self, relation: int) -> list[tuple[int, bool]]:
        """List the model's relations that a given one may be, each with whether its edges are the other way round."""
        graph, given = self._graph, self._given
        name = given.relation_names[relation]
        stated = [given.type_names[given.relation_types[end][relation]] for end in ("head", "tail")]
        listed_name = name.removesuffix(f" ({stated[0]} → {stated[1]})")
        numbers = [
            n for n, own in enumerate(graph.relation_names) if own == listed_name or _is_part_of(own, listed_name)
        ]
        if not numbers and name == DEFAULT_RELATION and len(graph.relation_names) == 1:
            numbers = [0]
        if not numbers and name == DEFAULT_RELATION:
            raise InputError("The model has several relations, and these edges name none. Give (head, relation, tail).")
        numbers = [number for number in numbers if number not in self._model.untrained_relations]
        if not numbers:
            raise InputError(
                f"The model has not learnt the relation {name!r}, so its edges can place nothing. Leave them out, or "
                f"call {TRAIN_AGAIN}. If that column holds no relations, say so with columns=. "
                f"{suggest(name, graph.relation_names)}"
            )
        has_either_order = self._names_show_types and not (graph.directed and given.directed)
        orders = (self._is_swapped, not self._is_swapped)
        options = [(number, is_turned) for is_turned in orders for number in numbers]
        by_types = [option for option in options if self._type_names(*option) == stated]
        if by_types and len(numbers) > 1:
            return by_types[:1]
        return options if has_either_order else options[: len(numbers)]

    def _type_names(self, relation: int, is_turned: bool) -> list[str]:
        names = [self._graph.type_names[self._graph.relation_types[end][relation]] for end in ("head", "tail")]
        return names[::-1] if is_turned else names

    def _misfits(self, edges: Edges, relation: int, is_turned: bool) -> np.ndarray:
        """Count the ends of each edge that would be new entities, if it had this relation."""
        head, tail = (edges.tail, edges.head) if is_turned else (edges.head, edges.tail)
        types = self._graph.relation_types
        is_new = self._entities[types["head"][relation], head], self._entities[types["tail"][relation], tail]
        return np.sum(np.array(is_new) == NO_ENTITY, axis=0)

    def _check_fit(self, edges: Edges, relations: np.ndarray, ties: np.ndarray, is_turned: np.ndarray) -> None:
        """Raise InputError for an edge that fits several relations, or that has an old entity at the wrong end."""
        if ties.any():
            row = ties.any(axis=0).argmax()
            ends = tuple(self._given.names[end[row]].as_py() for end in (edges.head, edges.tail))
            raise InputError(
                f"The relation of the edge {ends} joins several pairs of types, and its ends fit more than one. "
                "Give the types with the columns head_type and tail_type, or with nodes= and types=."
            )
        if not self._names_show_types:
            return
        edges = _turned(edges, is_turned)
        for end, entities in (("head", edges.head), ("tail", edges.tail)):
            types = self._graph.relation_types[end][relations]
            is_misplaced = (self._entities[types, entities] == NO_ENTITY) & (self._entities[:, entities] >= 0).any(0)
            if is_misplaced.any():
                row = is_misplaced.argmax()
                own_type = self._graph.type_names[self._entities[:, entities[row]].argmax()]
                raise InputError(
                    f"{self._given.names[entities[row]].as_py()!r} is of type {own_type!r}, and an edge has it as its "
                    f"{end}, which is of type {self._graph.type_names[types[row]]!r}. Swap the ends, or say which is "
                    "which with columns=. If they are two entities, name the columns after their types."
                )

    def _refuse_ambiguous(self, sources: np.ndarray, types: np.ndarray) -> None:
        """Raise the usual error for a display name that several entities have."""
        for row in np.flatnonzero(self._entities[types, sources] == SEVERAL_ENTITIES)[:1]:
            self._graph.find([self._given.names[sources[row]].as_py()], types[row])

    def _refuse_two_types(self) -> None:
        sources, counts = np.unique(self.new_sources, return_counts=True)
        if self._names_show_types and (counts > 1).any():
            raise InputError(
                f"The new name {self._given.names[sources[counts.argmax()]].as_py()!r} has two types in these edges. "
                "List each edge's ends in the model's order. If they are two entities, name the columns after their "
                "types."
            )

    def _renumbered(self, edges: Edges) -> Edges:
        types = self._graph.relation_types
        head = self._entities[types["head"][edges.relation], edges.head]
        return edges._replace(head=head, tail=self._entities[types["tail"][edges.relation], edges.tail])


def _has_columns_named_like(given: NamedGraph, graph: NamedGraph) -> bool:
    """Say whether the columns of the heads and the tails are named after two of the graph's types."""
    files = given.manifest["report"]["files"]
    names = {files[0].get("columns", {}).get(end) for end in ("head", "tail")} if files else set()
    return len(names & {*graph.type_names}) == 2


def _is_part_of(stored_name: str, name: str) -> bool:
    """Say whether a relation is the part of a listed one that joins one pair of types, as in "cites (a → b)"."""
    return stored_name.startswith(f"{name} (") and " → " in stored_name[len(name) :]


def _turned(edges: Edges, is_turned: np.ndarray) -> Edges:
    return edges._replace(
        head=np.where(is_turned, edges.tail, edges.head), tail=np.where(is_turned, edges.head, edges.tail)
    )
