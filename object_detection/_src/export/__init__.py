"""Opens trained models, writes them in deployable formats, and runs those."""
