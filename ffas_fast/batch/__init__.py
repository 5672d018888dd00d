"""Input validation, conversion to one ragged batch representation, and threaded execution of kernels."""
