"""The test driver, whose script may also give, as `shown`, what it observes and outputs."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from lib import driver  # noqa: E402

observe = driver.observe
driver.observe = lambda record, call: {**observe(record, call), **record["script"].get("shown", {})}
driver.main(*sys.argv[1:])
