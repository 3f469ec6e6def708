"""Shows a data set and its mistakes on a page, before any training."""
