"""From record files to batches: read, decode, augment, resize."""
