"""Checked timings of scientific kernels on CPUs and GPUs."""
