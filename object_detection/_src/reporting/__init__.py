"""What a run shows and writes: progress, pictures, events."""
