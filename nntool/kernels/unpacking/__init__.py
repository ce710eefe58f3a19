"""Holds the kernel that unpacks weights of 4 or 2 bits for any other."""
