"""Side-by-side timings against the fastest peers. `python -m benchmarks` runs them and rewrites the docs."""
