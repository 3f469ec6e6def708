"""What the package stores: run folders, prepared data and model cards, and their migrations."""
