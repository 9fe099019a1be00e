"""`python -m rankscope` is the command, for where pip's folder of programs is not on the PATH."""

import os
import sys

from rankscope._command import program

os.execv(program(), ["rankscope", *sys.argv[1:]])
