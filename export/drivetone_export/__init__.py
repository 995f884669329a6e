"""The workstation side of drivetone: corpora, simulated cabins, training, evaluation and packaging."""
