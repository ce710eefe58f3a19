"""How files reach the disk, so that nothing is lost: docs/files.md has the guarantees."""
