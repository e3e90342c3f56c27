"""What is known of this machine beyond what the binaries describe."""
