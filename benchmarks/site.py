"""Time the build of the site and the slides."""

import subprocess
import sys
from time import perf_counter

TARGET_SECONDS = 300


def main() -> None:
    start = perf_counter()
    subprocess.run([sys.executable, "-m", "maintainers.site"], check=True)
    seconds = perf_counter() - start
    print(f"The site: {seconds:.0f} s, which is {seconds / TARGET_SECONDS:.2f} of the target.")


if __name__ == "__main__":
    main()
