"""The few kinds of work that the tiler knows. Each module has one, and lowers the operators that reduce to it."""
