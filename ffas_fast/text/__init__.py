"""Error rates, counts and alignments of transcripts."""
