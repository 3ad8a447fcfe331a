"""Trains the locator's two networks and fits the quality check. See `trainer.train`."""
