import sys

from fusedloss.cli import main

sys.exit(main())
