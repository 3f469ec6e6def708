"""Exports trained models in deployable formats, and verifies the exports."""
