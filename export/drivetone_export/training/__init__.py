"""Seeded, resumable training stages."""
