"""Where audio comes from and where events go."""
