"""Finding the binaries, starting them alone or under a launcher, and stopping them."""
