"""Model training and evaluation on labeled variants."""
