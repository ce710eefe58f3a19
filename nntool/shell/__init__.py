"""The command line and the shell: parse, call the API, print."""
