"""The live service: one loop, fed through one inbox by the threads around it."""
