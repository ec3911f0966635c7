"""Train the network on whole histories of chillers, run through the gateway's own stages."""
