"""The model of a series: readings → levels → each view's raw scores → votes → one score a row."""
