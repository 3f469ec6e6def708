"""Our speed beside upstream's, measured in one run. See docs/performance.md."""
