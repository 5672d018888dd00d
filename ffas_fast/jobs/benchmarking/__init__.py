"""`benchmark`: models transcribe the same scenes, and are scored and ranked."""
