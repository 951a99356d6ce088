"""PyTorch-BigGraph's folder of entities: their counts and names, and the relations between their types."""

import re
from pathlib import Path

from workbench.errors import InputError
from workbench.graphs.layout import DEFAULT_RELATION
from workbench.graphs.worker.readers.declared import check_declared_nodes
from workbench.io.source import Source
from workbench.io.worker.json_files import read_json_document
from workbench.io.worker.lines import read_lines
from workbench.store.files import Json

SIDES = {"head": "lhs", "tail": "rhs"}


class PbgEntities:
    """`schema` is from PBG's config, and may be empty. `total_size` is that of all files of the import."""

    def __init__(self, folder: Path, sources: list[Source], schema: Json, total_size: int) -> None:
        self.folder, self._schema = folder, schema
        self._sources: dict[str, Source] = {source["label"]: source for source in sources}
        self._whole: Source = {**sources[0], "label": str(folder), "size": total_size}
        self._declared_types: Json = schema.get("entities") or {}
        self.sizes = self._read_sizes()  # of each type's partitions. For a featurized type, these count features
        check_declared_nodes(self._whole, sum(map(sum, self.sizes.values())), "entities")
        self.type_names = list(self.sizes)
        self.relations = self._read_relations()
        self.notes: list[str] = []

    def is_featurized(self, type_name: str) -> bool:
        return bool(self._declared_types.get(type_name, {}).get("featurized"))

    def names(self, type_name: str) -> list[str]:
        """Return the names in all partitions of a type. Without a file of names, entities are named by their rows."""
        names, sizes = [], self.sizes[type_name]
        for part, size in enumerate(sizes):
            file = f"entity_names_{type_name}_{part}.json"
            listed = self._read_list(file)
            if listed is None:
                self.notes.append(f"Entities of type {type_name!r} have no names file, and are named by their rows.")
                listed = [f"{part}:{row}" if len(sizes) > 1 else str(row) for row in range(size)]
            if len(listed) != size:
                raise InputError(f"{self.folder / file} lists {len(listed):,} names, and its count file says {size:,}.")
            names += listed
        return names

    def _read_count(self, file: str) -> int:
        lines = [line.text for line in read_lines({**self._sources[file], "options": {}})]  # encoding= is for names
        if len(lines) != 1 or not re.fullmatch(r"\d{1,18}", lines[0]):
            raise InputError(f"{self.folder / file} must hold one whole number.")
        return int(lines[0])

    def _read_list(self, file: str) -> list[str] | None:
        if file not in self._sources:
            return None
        content = read_json_document(self._sources[file])
        if not isinstance(content, list):
            raise InputError(f"{self.folder / file} must hold a list of names.")
        return list(map(str, content))

    def _read_sizes(self) -> dict[str, list[int]]:
        found: dict[str, dict[int, int]] = {name: {} for name in self._declared_types}
        for file in self._sources:
            match = re.fullmatch(r"entity_count_(.+)_(\d+)\.txt", file)
            if match and (match[1] in found or not self._declared_types):
                found.setdefault(match[1], {})[int(match[2])] = self._read_count(file)
        for name, parts in found.items():
            expected = self._declared_types.get(name, {}).get("num_partitions", max(parts, default=0) + 1)
            missing = next(part for part in range(len(parts) + 1) if part not in parts)
            if missing < expected:
                raise InputError(f"{self.folder / f'entity_count_{name}_{missing}.txt'} is missing.")
            if len(parts) > expected:
                raise InputError(f"entity_count_{name}_{max(parts)}.txt is beyond the config's num_partitions.")
            if self.is_featurized(name) and len(parts) > 1:
                raise InputError(f"The featurized type {name!r} has several partitions. Import it in PBG with one.")
        if not found or len({len(parts) for parts in found.values()} - {1}) > 1:
            raise InputError(f"{self.folder} must count entities whose types have one partition, or all as many.")
        return {name: [parts[part] for part in sorted(parts)] for name, parts in found.items()}

    def _read_relations(self) -> list[Json]:
        names, has_count = self._read_list("dynamic_rel_names.json"), "dynamic_rel_count.txt" in self._sources
        if names is None and has_count:
            count = self._read_count("dynamic_rel_count.txt")
            check_declared_nodes(self._whole, count, "relations")
            names = list(map(str, range(count)))
        declared = self._schema.get("relations")
        if not declared and len(self.type_names) > 1:
            raise InputError(
                f"{self.folder} has the types {', '.join(self.type_names)}, and PBG's files do not say which of "
                'them a relation joins. Pass config=, or types= as in {"buys": ("user", "item")}.'
            )
        if not declared:
            return [{"name": name, "head": 0, "tail": 0} for name in names or [DEFAULT_RELATION]]
        by_name = {relation.get("name"): relation for relation in declared}
        if self._schema.get("dynamic_relations", has_count and len(declared) == 1):
            by_name = dict.fromkeys(names or [], declared[0])
        elif names and set(names) == by_name.keys():
            by_name = {name: by_name[name] for name in names}
        if not by_name:
            raise InputError(f"{self.folder / 'dynamic_rel_count.txt'} is missing, and dynamic relations need it.")
        return [{"name": name, **self._end_types(relation)} for name, relation in by_name.items()]

    def _end_types(self, relation: Json) -> dict[str, int]:
        if not {relation.get("lhs"), relation.get("rhs")} <= set(self.type_names):
            raise InputError(f"The relation {relation.get('name')!r} must join two of the types {self.type_names}.")
        return {end: self.type_names.index(relation[side]) for end, side in SIDES.items()}
