"""Give back the chosen rows of a pandas or Polars DataFrame as one, with its index and its types."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from foreword.records.batch import Batch
from foreword.records.writer import Annotations, Writer
from foreword.runtime.arrays import Array


def is_frame(source: object) -> bool:
    return hasattr(source, "columns") and (hasattr(source, "iloc") or hasattr(source, "with_columns"))


class FrameCollector(Writer):
    """It must be given each of the frame's batches once, in order."""

    def __init__(self, frame: Any, edited_field: str | None) -> None:
        self._frame = frame
        self._column = edited_field and (edited_field if edited_field in frame.columns else edited_field.split(".")[0])
        self._done = 0
        self._positions: list[int] = []
        self._edited: list[Any] = []
        self._added: dict[str, list[Array]] = defaultdict(list)

    def write_rows(self, batch: Batch, rows: Sequence[int], added: Annotations) -> None:
        self._positions += (self._done + row for row in rows)
        self._done += batch.size
        if self._column:
            self._edited += (record[self._column] for record in batch.records(rows))
        for name, values in added.items():
            self._added[name].append(values)

    @property
    def records(self) -> Any:
        added = {name: np.concatenate(values) for name, values in self._added.items()}
        if hasattr(self._frame, "iloc"):
            import pandas  # type: ignore[import-untyped]

            frame = self._frame.iloc[self._positions].assign(**added)
            if self._column:
                dtype = frame[self._column].dtype
                frame[self._column] = pandas.Series(
                    self._edited, frame.index, "category" if dtype == "category" else dtype
                )
            return frame
        import polars

        columns = [polars.Series(name, values) for name, values in added.items()]
        if self._column:
            dtype = self._frame.schema[self._column]
            columns.append(polars.Series(self._column, self._edited, None if dtype == polars.Enum else dtype))
        return self._frame[self._positions].with_columns(columns)
