"""`evaluate`: reports on audio."""
