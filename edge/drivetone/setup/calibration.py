"""The driver's direction from a sample, if it is sure. Nothing here listens, prints or saves."""

from typing import NamedTuple

from drivetone.config import Config, Microphones
from drivetone.errors import DrivetoneError
from drivetone.features.binaural import delay_us
from drivetone.inference.runtime import Network
from drivetone.setup.direction import BROADSIDE_US, Direction, find_direction, speech_hops
from drivetone.setup.hearing import checked_pair
from drivetone.setup.sample import Sample

SHORTEST_S = 2
_BROADSIDE_DEG = 6


class Measurement(NamedTuple):
    direction: Direction
    warnings: list[str]  # about the installation; none casts doubt on the direction


def measure_driver(sample: Sample, config: Config, mask_network: Network) -> Measurement:
    """Raises DrivetoneError, with the mend, unless the sample surely holds one talker in the cabin."""
    if len(sample.audio) < SHORTEST_S * sample.sample_rate_hz:
        raise DrivetoneError(f"{sample.source} is under {SHORTEST_S} s long; record the driver for longer")
    hearing = checked_pair(sample, config, allows_any_pair=True)  # its spacing may be set wrongly
    microphones = config.microphones
    if hearing.fault:
        raise DrivetoneError(f"{sample.source}: {hearing.fault.detail}")
    found = find_direction(hearing.pair, speech_hops(hearing.pair, mask_network))

    warnings, configured_us = hearing.warnings.copy(), microphones.delay_us
    if microphones.with_delay(found.delay_us).believed_spacing_m != microphones.spacing_m:
        warnings.append(
            f"that delay is too long for microphones {microphones.spacing_m:g} m apart, so microphones.spacing_m is "
            "wrong or one channel comes late"
        )
    if not _is_broadside(found.delay_us, microphones):
        if found.delay_us * (configured_us or 0) < 0:
            warnings.append("that is the other side from the configured one, so the wiring or the profile is mirrored")
    elif configured_us is None or not _is_broadside(configured_us, microphones):
        raise DrivetoneError(
            "the speech came from straight ahead of the pair, as a radio's does; turn the radio off, or turn the pair "
            "across the car, or if it is mounted at the driver's seat set microphones.driver_delay_us: 0"
        )
    return Measurement(found, warnings)


def _is_broadside(late_us: float, microphones: Microphones) -> bool:
    return abs(late_us) < max(BROADSIDE_US, delay_us(microphones.spacing_m or 0, _BROADSIDE_DEG))
