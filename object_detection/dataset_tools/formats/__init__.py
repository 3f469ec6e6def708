"""One reader per annotation format. Each returns None for a file that is not of its format."""
