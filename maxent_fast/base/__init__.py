"""What every model shares: the fit path, settings, input, labels, priors, threads and checkpoints."""
