"""Checking that a runtime computes what the exporter's did."""

import numpy as np

from drivetone.errors import DrivetoneError
from drivetone.inference.bundle import Bundle, checked_file
from drivetone.inference.manifest import GOLDEN_NAME

_MASK_TOLERANCE = 0.01  # of probabilities, computed in floats
_LOGIT_TOLERANCE = 0.3  # int8 kernels round differently on each processor and runtime


def check_golden(bundle: Bundle) -> None:
    """Run each network on the bundle's stored input, and raise if its output is not the stored one."""
    with np.load(checked_file(bundle.folder, bundle.manifest, GOLDEN_NAME)) as golden:
        for role, network in bundle.networks.items():
            inputs = [golden[name] for name in sorted(golden) if name.startswith(f"{role}_input_")]
            error = np.abs(network(*inputs)[0] - golden[f"{role}_output"]).max()
            if not error <= (_MASK_TOLERANCE if role == "mask" else _LOGIT_TOLERANCE):
                raise DrivetoneError(
                    f"the {role} network of {bundle.folder} is off by {error:.2g} on its test input; "
                    "choose another runtime or onnx_providers, or upgrade the runtime"
                )
