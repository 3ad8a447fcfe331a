import re
import subprocess

from pmlt.device.emulator import HEADERS

BOARD = r"flash_\w+|camera|next_frame|sensor_says_live|unlock|crypto_sign_verify_detached"
LIBRARY = r"mem(cpy|move|set|cmp)|strlen|__aeabi_u?ldivmod"


def test_its_door_compiles_and_needs_only_what_it_says(core, cli, root, tmp_path):
    m4 = core("cortex-m4")
    blocks = re.findall(r"```cpp\n(.*?)```", (root / "docs/integration.md").read_text(), re.S)
    (tmp_path / "door.cpp").write_text("".join(blocks))
    assert cli("export", "-o", tmp_path / "model.h").status == 0
    flags = ["-std=c++17", "-Os", "-fno-exceptions", "-fno-rtti", "-Wall", "-Werror"]
    command = [m4.compiler, *m4.flags.split(), *flags, f"-I{HEADERS}", "-c", "door.cpp"]
    subprocess.run(command, cwd=tmp_path, check=True)
    needed = subprocess.check_output(["arm-none-eabi-nm", "-uCj", tmp_path / "door.o"], text=True)
    names = [line.partition("(")[0] for line in needed.splitlines()]
    assert "unlock" in names
    assert [name for name in names if not re.fullmatch(f"{BOARD}|{LIBRARY}", name)] == []
