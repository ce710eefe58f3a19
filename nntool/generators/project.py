"""A whole C project: the network, its port, a Makefile and an example."""

from nntool.generators.network import network_sources
from nntool.generators.ports import PORTS, compiled_paths, port_files, qemu_command
from nntool.generators.rendering import c_identifier, render
from nntool.tiler.plan import Plan

EXAMPLE = "main.c"


def project_files(plan: Plan, name: str) -> dict[str, str]:
    """The text of every file, by relative path. `name` may be any text."""
    name = c_identifier(name)
    files = network_sources(plan, name) | port_files(plan.target.port)
    files[EXAMPLE] = render("main.c.j2", plan=plan, name=name)
    port = PORTS[plan.target.port]
    sources = compiled_paths(files)
    files["Makefile"] = render(
        "Makefile.j2",
        plan=plan,
        name=name,
        port=port,
        sources=sources,
        included=sorted(files.keys() - sources),
        qemu=qemu_command(plan.target.cores),
    )
    files["README.md"] = render("README.md.j2", plan=plan, name=name, port=port)
    return dict(sorted(files.items()))
