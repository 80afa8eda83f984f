"""Any library's data frame as one of pandas, so that its columns keep their names."""

from typing import Any

import numpy as np


def as_pandas(table: Any) -> Any:
    """Whatever is not a data frame comes back as it is."""
    if isinstance(table, np.ndarray | list | tuple | dict) or hasattr(table, "iloc"):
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
