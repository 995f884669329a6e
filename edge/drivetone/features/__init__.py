"""What the networks hear: binaural cues, PNCC and log-mel frames."""
