"""Programs that write parts of the package."""
