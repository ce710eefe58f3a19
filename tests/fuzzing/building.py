"""Builds projects with their own Makefile."""

import hashlib
import os
import subprocess


def code_digest(project):
    """Equal for projects that differ only in the values of their weights."""
    digest = hashlib.sha256()
    for path in sorted(project.rglob("[!.]*")):
        if path.is_file():
            is_weights = path.name.endswith(("_constants.c", "_flash.bin"))
            digest.update(f"{path.relative_to(project)} {path.stat().st_size}".encode())
            digest.update(b"" if is_weights else path.read_bytes())
    return digest.hexdigest()


def complaints(project, cache):
    """What a build prints, which for a clean one is nothing."""
    build = subprocess.run(
        ["make", "--silent"],
        cwd=project,
        env=os.environ | {"ZIG_LOCAL_CACHE_DIR": str(cache), "MAKEFLAGS": ""},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=600,
    )
    return build.stdout or (f"make exited with {build.returncode}" if build.returncode else "")
