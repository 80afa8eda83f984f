"""Reading tables as people save them: text, Excel, Parquet and ``.npy``, a piece at a time."""
