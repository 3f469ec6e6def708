"""Checks before step 1. They read what the engine assembles and report on it, changing nothing."""
