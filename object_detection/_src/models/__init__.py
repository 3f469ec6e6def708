"""The detection models: a folder for each family (architecture), and the code they share."""
