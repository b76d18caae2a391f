import sys

from spokert.cli import main

sys.exit(main())
