"""From a plan to the files of a C project."""
