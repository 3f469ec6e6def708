"""The detection models: a folder for each architecture, and the necks and heads they share."""
