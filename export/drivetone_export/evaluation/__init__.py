"""Measuring a bundle on simulated drives."""
