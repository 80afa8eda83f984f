"""From scores to thresholds, flags and alarms."""
