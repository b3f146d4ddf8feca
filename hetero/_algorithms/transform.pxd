from hetero._algorithms.common.arrays cimport is_usable
from hetero._algorithms.common.operands cimport read_operands
