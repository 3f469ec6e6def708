"""One folder per detector, and the necks that they share."""
