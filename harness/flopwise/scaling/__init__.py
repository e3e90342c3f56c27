"""Sweeps over threads, ranks and GPUs, and the model that projects them further."""
