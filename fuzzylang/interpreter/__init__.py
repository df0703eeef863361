"""The meaning of a model, in plain NumPy. It shares no arithmetic with the compiler, which is tested against it."""
