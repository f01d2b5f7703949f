"""A dry run of a suite of over 10,000 jobs."""

import re

from common import options, run_suite

if __name__ == "__main__":
    options(__doc__, ["dry run"])
    experiments = [{"name": name, "nside": 64} for name in ("cmbs4", "litebird", "so")]
    run = run_suite("dry", "-n", skies="d11+s6", seeds=list(range(152)), experiments=experiments)
    print(f"{re.findall(r'total +(.*)', run.output)[-1]} jobs: {run}")
