"""Every speed benchmark, as Markdown: python benchmarks/run.py [PART ...]"""

import sys

from common import machine  # isort: skip  (It must set BLAS to one thread before NumPy loads.)

import databases
import embedding
import evidences
import growth
import kernels
import memory
import services
import sizes
import viewer

PARTS = {
    "scaling": kernels.scaling,
    "peers": kernels.beside_peers,
    "kinds": kernels.by_kind,
    "embedding": embedding.beside_fuzzylite,
    "databases": databases.queries,
    "samplers": evidences.beside_other_samplers,
    "sizes": sizes.real_sizes,
    "offsets": sizes.offsets,
    "precision": sizes.by_precision,
    "ring": sizes.ring,
    "growth": growth.by_rows,
    "commands": evidences.commands,
    "memory": memory.analyses,
    "cluster": services.cluster,
    "editor": services.editor,
    "viewer": viewer.responses,
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"the parts are {', '.join(PARTS)}")
    print(machine())
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
