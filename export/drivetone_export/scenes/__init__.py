"""Simulated drives: cabins, car noise, voices and their ground truth."""
