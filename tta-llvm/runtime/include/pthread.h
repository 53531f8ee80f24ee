#error "threads cannot be compiled: a machine runs one thread"
