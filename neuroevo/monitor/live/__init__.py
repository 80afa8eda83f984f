"""``watch`` as a service: its events, the health of its feed, and whom it tells."""
