"""The COCO evaluators and the record parsers for evaluation, at upstream's import paths."""
