"""Builds a plan into a program and runs it."""
