"""`score` and `compare`: reports on transcripts."""
