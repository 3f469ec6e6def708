"""The evaluators, and the COCO format helpers, that only upstream's import paths offer."""
