"""`python -m fondue_tf` is the `fondue` command."""

import sys

from fondue_tf.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
