"""The steps that every job shares: from per-item metric columns to estimates, paired tests and a verdict."""
