"""Measures of how well scores find labelled anomalies."""
