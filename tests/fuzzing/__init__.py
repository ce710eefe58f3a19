"""Seeded damage to models and states, taken through the command line. `python -m tests.fuzzing --help` says how."""
