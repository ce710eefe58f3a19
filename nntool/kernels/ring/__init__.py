"""Keeps state that shifts along in a ring, so that a run moves only what is new and what is read."""
