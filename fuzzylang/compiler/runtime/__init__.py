"""The compiled functions that generated kernels call."""

# Rows are worked through in blocks, so that what one pass writes is still in the cache for the next.
BLOCK = 128
