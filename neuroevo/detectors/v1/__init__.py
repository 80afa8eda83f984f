"""Scores the detectors in version 1 files as the first release did, and does nothing else.

Records are scored here too. Today's model of records would give other scores: it has no predictors whose
errors are compressed, and its baselines coast differently while a stream adapts.
"""
