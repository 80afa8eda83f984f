"""The model behind ``NoveltyDetector``: DPC predictors joined to elliptical kernels.

``model`` says what a fitted model holds, ``program`` and ``engine`` score rows with it, and ``fit_series``
and ``fit_records`` make one.
"""
