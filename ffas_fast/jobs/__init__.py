"""Whole tasks, from files or data in memory to a report."""
