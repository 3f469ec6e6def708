"""Implements the record decoder, dataset builder and preprocessor of upstream's API."""
