"""Transcripts, audio files and tables on disk."""
