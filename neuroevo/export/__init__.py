"""Networks and detectors in forms that run without this package."""
