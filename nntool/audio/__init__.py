"""Describes the front ends that turn sound into features, and makes their nodes."""
