"""Integer arithmetic chosen at compile time."""
