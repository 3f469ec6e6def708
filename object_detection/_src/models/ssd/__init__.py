"""One-stage anchor-based detectors."""
