"""Species distribution models, as the Maxent program fits them."""
