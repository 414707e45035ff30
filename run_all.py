"""The `sugarbench` command, from a checkout: python run_all.py --table 1"""

import sys
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Left on the path, our datasets/ folder would shadow Hugging Face's package of that name.
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != HERE]

if __name__ == "__main__":
    if find_spec("sugarbench") is None:
        print(f'sugarbench is not installed. Run: {sys.executable} -m pip install -e "{HERE}"', file=sys.stderr)
        sys.exit(2)
    from sugarbench.benchmark.cli.main import main

    sys.exit(main())
