"""What `nntool -g` and `gen` share. Importing it does not import the compiler."""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from nntool.shell.arguments import byte_count, path

if TYPE_CHECKING:
    from nntool.api import NNGraph


def add_generation_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("generating an application's network")
    add = group.add_argument
    add("-M", "--model_directory", type=path, metavar="DIR", help="where the files go (default: here)")
    add("-m", "--model_file", metavar="NAME", help="the AutoTiler model, or a placeholder (default: NAMEModel.c)")
    add("-H", "--header_file", metavar="NAME", help="the header of scales (default: NAMEInfo.h)")
    add("--basic_kernel_source_file", metavar="NAME", help="another placeholder (default: Expression_Kernels.c)")
    add("--basic_kernel_header_file", metavar="NAME", help="and its header (default: Expression_Kernels.h)")
    for level in ("L1", "L2", "L3"):
        add(f"--{level}", type=byte_count, metavar="BYTES", help=f"the most that construction allocates in {level}")
    add("-o", dest="code_directory", type=path, metavar="DIR", help="another folder for NAMEKernels.c and .h")
    add("-c", dest="flash_directory", type=path, metavar="DIR", help="another folder for the flash file")
    add("-f", dest="host_flash_folder", default="", metavar="DIR", help="where an emulation finds the flash file")
    add("-T", "--tensor_directory", type=path, metavar="DIR", help="where an AutoTiler model's constants go")
    add("-d", "--dont_dump_tensors", action="store_true", help="leave those constants unwritten")
    add("--template_file", metavar="FILE", help="no effect")
    add("--anonymise", action="store_true", help="no effect")
    add("-l", "--log_level", metavar="LEVEL", help="no effect")


def generate(args: Namespace, G: "NNGraph", write: Callable[[str], None]) -> None:
    from nntool.api._generation import Destination

    # NNTool's -c names a file, and the tiler's a folder.
    given = args.flash_directory
    is_file = given is not None and not given.is_dir() and (given.exists() or bool(given.suffix))
    if ignored := args.template_file or (given if is_file else None):
        warnings.warn(f"{ignored} is not used: nntool has its own templates", stacklevel=2)
    if args.anonymise:
        warnings.warn("--anonymise has no effect: the code's comments name the layers", stacklevel=2)
    destination = Destination(
        directory=args.model_directory,
        model_file=args.model_file,
        header_file=args.header_file,
        basic_kernel_source_file=args.basic_kernel_source_file,
        basic_kernel_header_file=args.basic_kernel_header_file,
        code_directory=args.code_directory,
        flash_directory=None if is_file else given,
        host_flash_folder=args.host_flash_folder,
        tensor_directory=args.tensor_directory,
        writes_tensors=not args.dont_dump_tensors,
    )
    budgets = {level.lower(): size for level in ("L1", "L2", "L3") if (size := getattr(args, level)) is not None}
    write(G._generate(destination, {}, budgets).summary)
