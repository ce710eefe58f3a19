"""Models for tests: built by hand, drawn at random, or taken from the corpus."""
