# Sourced by the other tools. It puts the virtual environment first, whether or not it exists yet.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${PMLT_VENV:-$root/.venv}
PATH=$venv/bin:$PATH
# Without bytecode, every process would compile the libraries again.
unset PYTHONDONTWRITEBYTECODE
