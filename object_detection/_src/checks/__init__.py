"""Every check made before step 1, gathered into one report."""
