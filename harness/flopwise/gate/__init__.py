"""The CI verdict: whether new timings are slower than old ones. See docs/gate.md."""
