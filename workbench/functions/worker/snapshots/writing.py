"""Pickle a snapshot within the memory cap and the free disk, and without the environment's secrets."""

import os
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import CellType, ModuleType
from typing import IO, Any

import psutil

from workbench import slicing
from workbench.functions.notebook import arrays, parcels
from workbench.functions.notebook.arrays import Reduced
from workbench.functions.worker.post_mortem import SHARE_OF_DISK, SPARE_MEMORY
from workbench.jobs import limits, processes
from workbench.jobs.folder import Attempt
from workbench.jobs.redaction import SHORTEST_INSIDE_A_WORD, environment_secrets
from workbench.store.files import Json, read_json

OBJECTS_BETWEEN_CHECKS = 10_000


class Room:
    """The memory and the disk space that one snapshot may take. Going beyond raises MemoryError or OSError."""

    def __init__(self, attempt: Attempt) -> None:
        status, machine = read_json(attempt.status), limits.memory()
        self._process = psutil.Process()
        own_memory = processes.memory_of([self._process])
        with_children = max(own_memory, status.get("memory", 0))
        free = min((status.get("cap") or sys.maxsize) - with_children, machine.available - machine.floor)
        self._memory_limit = own_memory + free - SPARE_MEMORY
        self._disk_bytes = shutil.disk_usage(attempt.path).free * SHARE_OF_DISK

    def check_memory(self, extra_bytes: int = 0) -> None:
        if processes.memory_of([self._process]) + extra_bytes > self._memory_limit:
            raise MemoryError("it would pass the memory cap")

    def check_disk(self, size: int) -> None:
        if size > self._disk_bytes:
            raise OSError("it would take over half of the free disk")


def _secret_variables() -> dict[str, str]:
    """Return the name of the environment variable that has each secret, by the secret."""
    secrets = {secret for secret in environment_secrets() if len(secret) >= SHORTEST_INSIDE_A_WORD}
    return {value.strip(): name for name, value in os.environ.items() if value.strip() in secrets}


class SnapshotWriter(parcels.Writer):
    """Tensors on the CPU are written from where they are, so they take no memory."""

    def __init__(self, room: Room, file: IO[bytes], namespace: Json, known: Mapping[int, int]) -> None:
        super().__init__(file, namespace, known, None)
        self._file = file
        self._room = room
        self._secrets = _secret_variables()
        self._objects = 0

    def persistent_id(self, value: Any) -> Any:
        reference = super().persistent_id(value)
        if reference is not None:
            return reference
        self._objects += 1
        if self._objects % OBJECTS_BETWEEN_CHECKS == 0:
            self._room.check_memory()
            self.check_disk(0)
        if type(value) is str:
            if any(secret in value for secret in self._secrets):
                return parcels.refer_to_environment(value, self._secrets)
        elif slicing.is_tensor(value):
            self._admit_tensor(value)
        return None

    def _admit_tensor(self, tensor: Any) -> None:
        if not arrays.is_plain_tensor(tensor):
            self._room.check_memory(3 * _stored_bytes(tensor))  # torch copies it on the way
        elif tensor.device.type != "cpu":
            self._room.check_memory(_stored_bytes(tensor))

    def check_disk(self, array_bytes: int) -> None:
        self._room.check_disk(Path(self._file.name).stat().st_size + array_bytes)

    def _own_reducer(self, value: Any) -> Callable[[Any], Reduced] | None:
        """Outside a cell, modules and closures are pickled as they are after an exception."""
        if not self.namespace and type(value) in (ModuleType, CellType):
            return None
        return super()._own_reducer(value)


def _stored_bytes(tensor: Any) -> int:
    torch = sys.modules["torch"]
    if tensor.is_meta or torch.nn.parameter.is_lazy(tensor):
        return 0
    if tensor.layout == torch.strided:
        return tensor.numel() * tensor.element_size()
    return tensor._nnz() * (tensor.element_size() + 8 * tensor.dim())  # sparse: the values and their indices
