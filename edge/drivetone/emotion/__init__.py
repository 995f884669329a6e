"""From an utterance to a label, and from labels to alerts."""
