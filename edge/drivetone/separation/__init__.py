"""From two microphones to the driver's utterances."""
