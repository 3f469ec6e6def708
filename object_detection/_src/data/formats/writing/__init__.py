"""What the writers of all annotation formats share."""
