"""The model of records: rows that stand alone, scored by one set of elliptical kernels."""
