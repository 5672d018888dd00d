"""Metrics that compare an estimated signal with its reference."""
