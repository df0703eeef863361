"""The compiler: it takes a model's graph through optimisation passes to machine code, C or Python."""
