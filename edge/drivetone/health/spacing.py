"""A calibration can contradict the configured spacing, as when a profile's is left in place for a wider pair."""

from drivetone.features.binaural import delay_us

_MARGIN = 1.2  # for cold air, a rough ruler and the error of the delay


def believed_spacing_m(spacing_m: float | None, driver_delay_us: float | None) -> float | None:
    """None if no talker could give such a pair that delay."""
    return spacing_m if spacing_m and abs(driver_delay_us or 0) <= _MARGIN * delay_us(spacing_m, 90) else None
