"""Transcript files. `reading` takes each through three steps, once each: `detection`, `parsing` and `joining`."""
