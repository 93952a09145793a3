import sys
from pathlib import Path

from acl_gen.dsl import Error

if __name__ == "__main__":
    # Python starts in this folder, but the package and the modules that it shares lie in the one above.
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from everyday.runner import main

    try:
        main()
    except Error as error:
        sys.exit(f"error: {error}")
