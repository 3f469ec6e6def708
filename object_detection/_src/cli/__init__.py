"""Command lines: flags in, one call, an exit status out."""
