"""The `run` command's work: choosing the cases, measuring them and recording the outcome."""
