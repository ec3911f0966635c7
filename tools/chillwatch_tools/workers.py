"""Spread jobs over every core."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, Self, TypeVar

from tqdm import tqdm

T = TypeVar("T")
_MOST = 8  # each can hold TensorFlow, at half a gigabyte


def _use_one_core() -> None:
    for library in ("OMP_NUM", "OPENBLAS_NUM", "TF_NUM_INTRAOP", "TF_NUM_INTEROP"):
        os.environ[f"{library}_THREADS"] = "1"


class Workers:
    def __init__(self, count: int | None = None) -> None:
        """With a count of one, jobs run in this process."""
        count = count or min(os.cpu_count() or 1, _MOST)
        # TensorFlow's threads do not survive a fork.
        context = get_context("spawn")
        self._pool = ProcessPoolExecutor(count, context, _use_one_core) if count > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map(self, label: str, job: Callable[..., T], arguments: Sequence[Iterable[Any]]) -> list[T]:
        if not arguments:
            return []
        results = (self._pool.map if self._pool else map)(job, *zip(*arguments, strict=True))
        return list(tqdm(results, label, len(arguments), mininterval=2))
