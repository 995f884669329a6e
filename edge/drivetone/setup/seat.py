"""How the speech that `doctor` heard fits the direction that the daemon would start from."""

import numpy as np

from drivetone.features.binaural import delay_us
from drivetone.setup.direction import BROADSIDE_US, LEAST_AGREEMENT, Direction

_FOLLOWED_DEG = 20  # how far the daemon follows a driver from there
_USUAL_DEG, _LEAST_SPACING_M = 35, 0.04  # to judge the spacing from a delay alone


def seat_doubt(found: Direction, driver_us: float, spacing_m: float | None) -> str | None:
    """None if one talker was heard, and from the driver's seat."""
    is_agreed = found.agreement >= LEAST_AGREEMENT
    if is_agreed and _is_followed(found.delay_us, driver_us, spacing_m):
        return None
    if not is_agreed and sum(_are_opposite(other_us, found.delay_us) for other_us in found.others_us) > 1:
        return (
            "speech came from both sides, so nothing shows which is the driver's, and a mirrored pair would sound "
            "the same; run this again with the driver alone talking"
        )
    if not (found.is_one_talker and found.is_one_source):
        return "speech came from no single direction; run this again with the radio off and the driver alone talking"
    heard = f"speech came from {found.delay_us:.0f} us, not {driver_us:.0f} us"
    if _are_opposite(found.delay_us, driver_us):
        return (
            f"{heard}: either a passenger spoke, or the wiring or the profile is mirrored, and the two sound the "
            "same; if it was the driver, run `drivetone calibrate`"
        )
    return f"{heard}, which is too far to follow; if that was the driver, run `drivetone calibrate`"


def _are_opposite(heard_us: float, other_us: float) -> bool:
    return heard_us * other_us < 0 and abs(heard_us) > BROADSIDE_US


def _is_followed(heard_us: float, driver_us: float, spacing_m: float | None) -> bool:
    endfire_us = delay_us(spacing_m or _LEAST_SPACING_M, 90)
    if not spacing_m:
        endfire_us = max(endfire_us, abs(driver_us) / np.sin(np.radians(_USUAL_DEG)))
    heard_deg, driver_deg = np.degrees(np.arcsin(np.clip(np.array([heard_us, driver_us]) / endfire_us, -1, 1)))
    return abs(heard_deg - driver_deg) <= _FOLLOWED_DEG and not _are_opposite(heard_us, driver_us)
