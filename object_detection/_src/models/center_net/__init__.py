"""CenterNet: an anchor-free detector that finds objects as the peaks of heatmaps."""
