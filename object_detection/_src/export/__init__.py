"""Opens trained models, exports them in deployable formats, and verifies the exports."""
