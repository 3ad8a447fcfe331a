import subprocess


def test_integer_mathematics_keeps_its_error_bounds(compile_cpp):
    done = subprocess.run([compile_cpp("fixed.cpp")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
