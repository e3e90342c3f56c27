"""Holds each GPU of a fleet against the others of its model."""
