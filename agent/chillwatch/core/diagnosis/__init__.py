"""From residuals to causes: averages, the network, thresholds and severity."""
