#!/usr/bin/env python3
"""Compiles one kernel for a GPU that is not there, with the compilers that setup.sh unpacked.

usage: compilers.py COMPILER:TARGET FILE KERNEL [OPTION...]

Prints the machine code, where the compiler shows it, and then the figures. Targets are such as
amd:gfx1201, intel:bmg, nvidia:75, and Mesa's radeonsi:navi21, panfrost:a867, freedreno:740 and
asahi:m1.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
ROOT = Path(os.environ.get("DOPPIO_VENDORS") or CACHE / "doppio-vendors").resolve()
SID = ROOT / "sid/usr"
SID_LIBRARIES = SID / "lib/x86_64-linux-gnu"
LLVM = SID / "lib/llvm-21"
# Sid's programs need sid's own C library, so they are started through its loader.
IN_SID = [
    SID_LIBRARIES / "ld-linux-x86-64.so.2",
    "--library-path",
    f"{SID_LIBRARIES}:{LLVM}/lib:{SID}/lib:/usr/lib/x86_64-linux-gnu:/usr/lib",
]
DEBIAN_AMD_LIBRARIES = "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode"
MATRIX_INSTRUCTION = re.compile(r"\b(v_wmma|v_mfma|dpas|HG?MMA|mma\.sync)")


class Failure(Exception):
    """A program failed, or did not print a figure. Never to be read as "no spills"."""


@dataclass
class Compiled:
    registers: int
    scratch: int  # Bytes of spills and of private arrays in memory.
    listing: str
    waves: int | None = None  # On one SIMD, where the compiler says.

    @property
    def matrix(self):
        found = MATRIX_INSTRUCTION.search(self.listing)
        return found[1] if found else None

    def __str__(self):
        matrix = self.matrix or "no"
        waves = "" if self.waves is None else f"{self.waves} waves, "
        return f"{self.registers} registers, {self.scratch} B scratch, {waves}matrix: {matrix}"


def require_setup():
    if not (ROOT / "bin/build_kernel_arm64").exists():
        sys.exit(f"{ROOT} has no compilers. Run setup.sh, or name its folder in DOPPIO_VENDORS.")


def run(command, folder, **variables):
    """Returns all that the command printed."""
    try:
        done = subprocess.run(
            command, cwd=folder, env=os.environ | variables, timeout=600,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace",
        )  # fmt: skip
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(error) from error
    if done.returncode != 0:
        lines = done.stdout.strip().splitlines()
        errors = [line for line in lines if re.search(r"\berror\b", line)]
        raise Failure("\n".join(errors[:3] or lines[-3:]) or f"exit status {done.returncode}")
    return done.stdout


def extract(pattern, text):
    """The pattern's group in each of its matches, of which there must be one."""
    found = re.findall(pattern, text, re.DOTALL)
    if not found:
        raise Failure(f"nothing in the compiler's output matches {pattern!r}")
    return found


def first(pattern, text):
    return int(extract(pattern, text)[0])


def most(pattern, text):
    return max(map(int, extract(pattern, text)))


# Each compiler below takes the program from folder/p.cl.


def amd(gfx, kernel, options, folder):
    """Upstream clang with ROCm's device libraries: ROCm's compiler, but not its exact version."""
    resources = LLVM / "lib/clang/21"
    clang = [*IN_SID, LLVM / "bin/clang", "-fintegrated-cc1", "-resource-dir", resources]
    return amd_with(clang, f"{resources}/amdgcn/bitcode", gfx, kernel, options, folder)


def debian_amd(gfx, kernel, options, folder):
    """Debian 12's own, which needs no setup. Its libraries end at gfx90a and gfx103x."""
    return amd_with(["clang-15"], DEBIAN_AMD_LIBRARIES, gfx, kernel, options, folder)


def amd_with(clang, libraries, gfx, kernel, options, folder):
    target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={gfx}", f"--rocm-device-lib-path={libraries}"]
    run([*clang, *target, "-O3", *shlex.split(options), "-S", "p.cl"], folder)
    code = extract(rf"\n({kernel}:.*?; Occupancy: \d+)", (folder / "p.s").read_text())[0]
    registers = most(r"; (?:Total)?NumVgprs: (\d+)", code)  # The total includes accumulators.
    scratch, waves = first(r"; ScratchSize: (\d+)", code), first(r"; Occupancy: (\d+)", code)
    return Compiled(registers, scratch, code, waves)


def intel(device, kernel, options, folder):
    """Intel's own offline compiler. It states the registers allotted, not those used."""
    ocloc = [*IN_SID, max(SID.glob("bin/ocloc*"))]
    files = ["-file", "p.cl", "-output", "p", "-output_no_suffix"]
    run([*ocloc, "compile", *files, "-device", device, "-options", options], folder)
    run([*ocloc, "disasm", "-file", "p.bin", "-device", device, "-dump", "dump"], folder)
    kernels = (folder / "dump/.ze_info").read_text()
    info = extract(rf"- name: +{kernel}\n(.*?)(?:\n  - name: |$)", kernels)[0]
    scratch = sum(map(int, re.findall(r"\b(?:spill|private)_size: +(\d+)", info)))  # Absent if 0.
    code = (folder / f"dump/.text.{kernel}.asm").read_text()
    return Compiled(first(r"grf_count: +(\d+)", info), scratch, code)


def nvidia(sm, kernel, options, folder):
    """NVIDIA's assembler. Clang stands in for the front end, which is inside the driver."""
    libclc = ROOT / "libclc/usr/lib/clc/nvptx64--nvidiacl.bc"
    clang = ["clang-15", "-target", "nvptx64-nvidia-nvcl", f"-march=sm_{min(int(sm), 80)}"]
    libraries = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", libclc]
    run([*clang, *libraries, "-O3", *shlex.split(options), "-S", "p.cl"], folder)
    header = f".version 8.8\n.target sm_{sm}"  # Newer than that clang knows.
    ptx = re.sub(r"\.version .*\n\.target sm_\d+", header, (folder / "p.s").read_text())
    (folder / "p.ptx").write_text(ptx)
    tools = ROOT / "nvidia/nvidia"
    ptxas = [tools / "cuda_nvcc/bin/ptxas", "-v", "--enable-extended-smem", "true"]
    log = run([*ptxas, f"-arch=sm_{sm}", "-e", kernel, "p.ptx", "-o", "p.cubin"], folder)
    # The disassembler reads nothing older than Turing. There, the whole program's PTX must do.
    code = run([tools / "cu13/bin/nvdisasm", "p.cubin"], folder) if int(sm) >= 75 else ptx
    return Compiled(first(r"Used (\d+) registers", log), most(r"(\d+) bytes stack", log), code)


# Mesa's drivers, through rusticl, each on a shim that pretends the GPU is there. Their logs name
# no kernels, so a figure from a log is the highest in the program.

RUSTICL = {"OCL_ICD_VENDORS": f"{ROOT}/icd", "MESA_SHADER_CACHE_DISABLE": "true"}
# What Doppio tells that compiler, and so must tell it where it stands in for another.
RUSTICL_OPTION = " -DRUSTICL=1"
PRIVATE_BYTES = r"private bytes: (\d+)"


def on_shim(shim, kernel, options, folder, **variables):
    # rusticl's paths under /usr/lib are fixed. They appear in a private mount namespace only.
    mount = 'mount -t overlay overlay -o "lowerdir=$0:/usr/lib" /usr/lib && exec "$@"'
    namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, ROOT / "overlay"]
    preload = ["--preload", SID_LIBRARIES / f"lib{shim}_noop_drm_shim.so"]
    build = [ROOT / "bin/build_kernel", "p.cl", kernel, options + RUSTICL_OPTION]
    return run([*namespace, *IN_SID, *preload, *build], folder, **RUSTICL, **variables)


def radeonsi(gpu, *job):
    log = on_shim(
        "amdgpu", *job, RUSTICL_ENABLE="radeonsi", AMDGPU_GPU_ID=gpu, AMD_DEBUG="cs,asm,stats"
    )
    return Compiled(most(r"\nVGPRS: (\d+)", log), first(PRIVATE_BYTES, log), log)


def freedreno(gpu, *job):
    log = on_shim(
        "freedreno", *job, RUSTICL_ENABLE="freedreno", FD_GPU_ID=gpu, IR3_SHADER_DEBUG="cs"
    )
    return Compiled(4 * most(r"(\d+) full", log), first(PRIVATE_BYTES, log), log)


def asahi(_gpu, *job):
    """The shim knows one GPU. The driver counts half registers, and reports no private memory."""
    log = on_shim("asahi", *job, RUSTICL_ENABLE="asahi", AGX_MESA_DEBUG="shaderdb")
    return Compiled((most(r"(\d+) gprs", log) + 1) // 2, most(r"(\d+) scratch", log), log)


def panfrost(gpu, kernel, options, folder):
    qemu = [ROOT / "qemu/usr/bin/qemu-aarch64", "-cpu", "cortex-a72", "-L", ROOT / "arm64"]
    preload = ["-E", "LD_PRELOAD=libpanfrost_noop_drm_shim.so"]
    build = [ROOT / "bin/build_kernel_arm64", "p.cl", kernel, options + RUSTICL_OPTION]
    driver = {"RUSTICL_ENABLE": "panfrost", "PAN_GPU_ID": gpu, "BIFROST_MESA_DEBUG": "shaderdb"}
    log = run([*qemu, *preload, *build], folder, **RUSTICL, **driver)
    return Compiled(most(r"(\d+) registers", log), first(PRIVATE_BYTES, log), log)


COMPILERS = {
    f.__name__: f for f in (amd, debian_amd, intel, nvidia, radeonsi, freedreno, asahi, panfrost)
}


def compile_kernel(compiler, source, kernel, options):
    name, _, target = compiler.partition(":")
    if name not in COMPILERS or not target:
        raise Failure(f"{compiler} is not COMPILER:TARGET with one of {', '.join(COMPILERS)}")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(source, Path(folder, "p.cl"))
        return COMPILERS[name](target, kernel, options, Path(folder))


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    require_setup()
    try:
        compiled = compile_kernel(*sys.argv[1:4], " ".join(sys.argv[4:]))
    except (Failure, OSError) as failure:
        sys.exit(str(failure))
    print(compiled.listing, compiled, sep="\n")
