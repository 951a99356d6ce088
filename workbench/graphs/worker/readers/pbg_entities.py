"""PyTorch-BigGraph's folder of entities: their counts and names, and the relations between their types."""

import re
from collections import Counter
from pathlib import Path

from workbench.data.calls import Files
from workbench.errors import InputError
from workbench.graphs.layout import DEFAULT_RELATION
from workbench.graphs.worker.readers.declared import check_declared_nodes
from workbench.io.source import Source
from workbench.io.worker.json_files import read_json_document
from workbench.io.worker.lines import read_lines
from workbench.store.files import Json

COUNT_FILE = re.compile(r"entity_count_(.+)_\d+\.txt")
SIDES = {"head": "lhs", "tail": "rhs"}


class PbgEntities:
    """`schema` is from PBG's config, and may be empty. `files` are all those of the import."""

    def __init__(self, folder: Path, files: Files, schema: Json) -> None:
        self._folder, self._schema = folder, schema
        self._sources = {source["label"]: source for source in files["entities"]}
        size = sum(source["size"] for sources in files.values() for source in sources)
        self._whole: Source = {**files["entities"][0], "label": str(folder), "size": size}
        declared = schema.get("entities") or {}
        self.sizes = self._read_sizes(declared)  # of each type's partitions. A featurized type's count features
        self.type_names = list(self.sizes)
        self.featurized = [number for number, name in enumerate(declared) if declared[name].get("featurized")]
        self.relations = self._read_relations()
        self.notes: list[str] = []

    def fault(self, file: str, problem: str) -> InputError:
        return InputError(f"{self._folder / file} {problem}. Copy the whole folder as PBG wrote it.")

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
                raise self.fault(file, f"lists {len(listed):,} names, and its count file says {size:,}")
            names += listed
        return names

    def _read_count(self, file: str) -> int:
        if file not in self._sources:
            raise self.fault(file, "is missing")
        lines = [line.text for line in read_lines({**self._sources[file], "options": {}})]  # encoding= is for names
        if len(lines) != 1 or not re.fullmatch(r"\d{1,18}", lines[0]):
            raise self.fault(file, "must hold one whole number")
        return int(lines[0])

    def _read_list(self, file: str) -> list[str] | None:
        if file not in self._sources:
            return None
        content = read_json_document(self._sources[file])
        if not isinstance(content, list):
            raise self.fault(file, "must hold a list of names")
        return list(map(str, content))

    def _read_sizes(self, declared: Json) -> dict[str, list[int]]:
        found = Counter(match[1] for file in self._sources if (match := COUNT_FILE.fullmatch(file)))
        sizes = {}
        for name in declared or found:
            settings = declared.get(name, {})
            partitions = settings.get("num_partitions", max(1, found[name]))
            if found[name] > partitions:
                raise self.fault(f"entity_count_{name}_*.txt", "are more than the config's num_partitions")
            if settings.get("featurized") and partitions > 1:
                raise InputError(f"The featurized type {name!r} has several partitions. Import it in PBG with one.")
            sizes[name] = [self._read_count(f"entity_count_{name}_{part}.txt") for part in range(partitions)]
        if not sizes or len(set(map(len, sizes.values())) - {1}) > 1:
            raise self.fault("entity_count_*.txt", "must give each type one partition, or as many as the others")
        check_declared_nodes(self._whole, sum(map(sum, sizes.values())), "entities")
        return sizes

    def _read_relations(self) -> list[Json]:
        names, has_count = self._read_list("dynamic_rel_names.json"), "dynamic_rel_count.txt" in self._sources
        if names is None and has_count:
            count = self._read_count("dynamic_rel_count.txt")
            check_declared_nodes(self._whole, count, "relations")
            names = list(map(str, range(count)))
        declared = self._schema.get("relations")
        if not declared and len(self.type_names) > 1:
            raise InputError(
                f"{self._folder} has the types {', '.join(self.type_names)}, and PBG's files do not say which of "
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
            raise self.fault("dynamic_rel_count.txt", "is missing, and dynamic relations need it")
        return [{"name": name, **self._end_types(relation)} for name, relation in by_name.items()]

    def _end_types(self, relation: Json) -> dict[str, int]:
        if not {relation.get("lhs"), relation.get("rhs")} <= set(self.type_names):
            raise InputError(f"The relation {relation.get('name')!r} must join two of the types {self.type_names}.")
        return {end: self.type_names.index(relation[side]) for end, side in SIDES.items()}
