"""Data frames of any library, as tables. Arrays pass through here too, and do not wait for pandas."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

    from neuroevo.tables.table import Block


def as_pandas(table: Any) -> Any:
    """So that its columns keep their names. Whatever is not a data frame comes back as it is."""
    if isinstance(table, np.ndarray | list | tuple | dict) or is_frame(table):
        return table
    import narwhals as nw

    frame = nw.from_native(table, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.DataFrame):
        return frame.to_pandas()
    if hasattr(table, "__arrow_c_stream__") and hasattr(table, "schema"):
        return nw.from_arrow(table, backend="pyarrow").to_pandas()
    return table


def is_frame(table: Any) -> bool:
    """Or a pandas series."""
    return hasattr(table, "iloc")


def column_names(table: Any) -> tuple[str, ...] | None:
    """None for an array, and for a DataFrame whose columns are only numbered."""
    if not is_frame(table) or not any(isinstance(name, str | tuple) for name in table.columns):
        return None
    return tuple(str(name) for name in table.columns)


def frame_block(frame: Any, first_row: int = 0) -> "Block":
    """Without its index."""
    from neuroevo.tables.table import Block

    columns = [as_cells(column) for _, column in frame.items()]
    return Block(column_names(frame), first_row + np.arange(len(frame)), columns)


def as_cells(column: Any) -> "pa.Array":
    """Of a pandas series or index."""
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc

    from neuroevo.tables.table import TEXT

    if isinstance(column.dtype, pd.PeriodDtype):
        column = pd.PeriodIndex(column).to_timestamp()
    cells = None
    if column.dtype.kind in "biufmM" or isinstance(column.dtype, pd.StringDtype):
        cells = pa.array(column.astype(float) if column.dtype == np.float16 else column, from_pandas=True)
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if cells is None or pa.types.is_date(cells.type):
        cells = pa.array([*map(str, column.tolist())], TEXT, mask=np.asarray(column.isna()))
    is_text = pa.types.is_string(cells.type) or cells.type == TEXT
    return pc.utf8_trim_whitespace(cells.cast(TEXT)) if is_text else cells
