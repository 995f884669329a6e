"""Timing this board on the demo's drive."""
