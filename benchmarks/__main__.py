"""Each module in `suites/` has `jobs()`, which yields Jobs, and may have `report()` for other figures."""

import argparse
import pkgutil
import sys
import warnings
from importlib import import_module

from benchmarks import suites
from benchmarks.harness import HEADER, run_job

names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Steadfit against its peers.")
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(names)}; default all")
parser.add_argument("-k", default="", metavar="TEXT", help="only the jobs whose name contains TEXT")
parser.add_argument("-v", action="store_true", help="list every peer, and not just the fastest")
options = parser.parse_args()
if unknown := set(options.suites) - set(names):
    parser.error(f"no suite named {', '.join(unknown)}")

warnings.simplefilter("ignore")
disagreements = []
for name in options.suites or names:
    suite = import_module(f"benchmarks.suites.{name}")
    print(f"\n### {suite.__doc__.splitlines()[0].rstrip('.')}\n\n{HEADER}")
    disagreements += [
        job.name for job in suite.jobs() if options.k in job.name and not run_job(job, options.v)
    ]
    if hasattr(suite, "report") and not options.k:
        suite.report()
if disagreements:
    sys.exit(f"No peer agrees with Steadfit on: {'; '.join(disagreements)}")
