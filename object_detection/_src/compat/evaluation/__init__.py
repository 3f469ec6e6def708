"""Evaluators and COCO format helpers that exist only for compatibility with upstream's API."""
