"""Which persona gets which levels, where the factors are not fully crossed."""
