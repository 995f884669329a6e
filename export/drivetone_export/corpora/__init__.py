"""Readers that turn speech corpora and sound collections into one kind of row."""
