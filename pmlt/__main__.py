import sys

from pmlt.cli import main

sys.exit(main())
