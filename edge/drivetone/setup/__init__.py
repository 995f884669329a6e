"""What `doctor` and `calibrate` do."""
