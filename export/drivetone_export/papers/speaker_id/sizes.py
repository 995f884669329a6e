"""How large the networks are and how long they train."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    noises: int = 150
    mixtures: int = 800  # that the segregator learns from
    hidden_units: int = 200
    rbm_epochs: int = 1
    mask_epochs: int = 7
    svm_units: int = 12_000  # of each band
    noisy_copies: int = 1  # of each voice that a classifier learns from, beside the clean one
    vgg_width: int = 8  # the paper's is 64
    vgg_epochs: int = 25  # from random weights
    pretraining_clips: int = 2400
    pretraining_epochs: int = 14
    transfer_epochs: int = 8
    least_crops: int = 960  # in an epoch, so that a small corpus gets as many steps
    gmm_components: int = 16


def sizes_for(quick: bool) -> Sizes:
    if not quick:
        return Sizes()
    return Sizes(
        noises=3,
        mixtures=10,
        hidden_units=8,
        mask_epochs=1,
        svm_units=300,
        vgg_width=2,
        vgg_epochs=2,
        pretraining_epochs=1,
        transfer_epochs=2,
        least_crops=24,
        gmm_components=2,
    )
