"""The layout of the views through which a kernel reads a batch.

A batch is an int64 array of views, one row an item: its address, its length and its format. The items are not
copied, whether padded or ragged, and one compiled kernel serves every format.
"""

type View = tuple[int, int, int]
ADDRESS, LENGTH, FORMAT = range(3)

# Text. For the first three, CPython's own, the code is also the number of bytes in a character.
LATIN1, UCS2, UCS4, UTF8 = 1, 2, 4, 8
NORMALISED = 16
"""Like UCS4, but with the delimiters already marked and the Unicode form applied."""

# Samples.
FLOAT32, FLOAT64, PCM16, PCM32 = range(4)
